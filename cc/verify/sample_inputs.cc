#include "cc/verify/sample_inputs.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace graph_transforms {
namespace {

constexpr int64_t kMostElements = 64 << 20;

struct Guess {
  int64_t batch, other_sizes;
  bool scalars_are_one;  // As a keep probability must be, for dropout not to be random.
};
constexpr Guess kGuesses[kInputGuesses] = {{2, 32, false}, {2, 32, true}, {1, 32, true}, {1, 1, true}, {1, 224, true}};

Tensor MakeUp(const InputSpec& input, int guess_index, std::mt19937& random) {
  const Guess& guess = kGuesses[guess_index];
  Dims dims = input.likely_shape.value_or(input.shape.value_or(Dims()));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] < 0) dims[axis] = axis == 0 ? guess.batch : guess.other_sizes;
  }
  const int64_t count = ElementCount(dims);
  if (count < 0 || count > kMostElements) throw Failure("input '", input.name, "' is too large to make up");
  if (!input.features.empty()) {
    const auto values = [&](const Feature& feature) {
      return MakeUp({feature.key, feature.dtype, Dims{feature.count}, std::nullopt}, guess_index, random);
    };
    std::vector<std::string> records(count);
    for (std::string& record : records) record = EncodeExample(input.features, values);
    return {dims, std::move(records)};
  }
  if (input.dtype == tensorflow::DT_STRING) {
    constexpr const char* kWords[] = {"the", "a", "of", "and", "cat", "good", "1", "x"};
    std::vector<std::string> words(count);
    for (std::string& word : words) word = kWords[random() % std::size(kWords)];
    return {dims, std::move(words)};
  }
  if (IsFloat(input.dtype)) {
    std::vector<double> values(count, 1);
    if (!dims.empty() || !guess.scalars_are_one) {
      for (double& value : values)
        value = guess_index < kSignedGuesses && !dims.empty() ? random() / 0x1p31 - 1 : random() / 0x1p32;
    }
    return Tensor::OfFloats(input.dtype, dims, values);
  }
  // Small integers are valid as ids and masks; bytes are usually pixels. A lone flag is usually for training.
  const bool bytes = input.dtype == tensorflow::DT_UINT8 || input.dtype == tensorflow::DT_QUINT8;
  std::vector<int64_t> values(count, input.dtype != tensorflow::DT_BOOL);
  if (!dims.empty()) {
    for (int64_t& value : values) value = random() % (bytes ? 256 : 2);
  }
  const Tensor integers = Tensor::OfInts(input.dtype, dims, values);
  if (count > 0 && integers.bytes().empty()) {
    throw Failure("input '", input.name, "' is of type ", TypeName(input.dtype), ", which cannot be made up");
  }
  return integers;
}

}  // namespace

Tensor FitToInput(const Tensor& value, const InputSpec& input) {
  const auto mismatch = [&] {
    return Invalid("the array for input '", input.name, "' is ", TypeName(value.dtype()), ShapeString(value.dims()),
                   ", but the model takes ", TypeName(input.dtype), ShapeString(input.shape));
  };
  if (value.dtype() == tensorflow::DT_INVALID)
    throw Invalid("the array for input '", input.name, "' must hold plain numbers or strings, not objects or records");
  const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
  if (input.shape &&
      !std::equal(input.shape->begin(), input.shape->end(), value.dims().begin(), value.dims().end(), fits)) {
    throw mismatch();
  }
  if (value.dtype() == input.dtype) return value;
  std::vector<int64_t> integers = value.Ints();
  const std::vector<double> numbers =
      IsFloat(value.dtype()) ? value.Floats() : std::vector<double>(integers.begin(), integers.end());
  const auto is_whole = [](double number) { return number == std::trunc(number) && std::abs(number) < 0x1p63; };
  if (IsFloat(value.dtype()) && std::all_of(numbers.begin(), numbers.end(), is_whole))
    integers.assign(numbers.begin(), numbers.end());
  if (static_cast<int64_t>(IsFloat(input.dtype) ? numbers.size() : integers.size()) != value.size()) throw mismatch();
  const Tensor converted = IsFloat(input.dtype) ? Tensor::OfFloats(input.dtype, value.dims(), numbers)
                                                : Tensor::OfInts(input.dtype, value.dims(), integers);
  if ((converted.bytes().empty() && value.size() > 0) || (!IsFloat(input.dtype) && converted.Ints() != integers))
    throw mismatch();
  return converted;
}

Feeds SampleInputs(const std::vector<InputSpec>& inputs, const std::map<std::string, Tensor>& given, int guess,
                   int seed) {
  std::mt19937 random(std::mt19937::default_seed + seed);
  Feeds feeds;
  for (const InputSpec& input : inputs) {
    if (const auto found = given.find(input.name); found != given.end()) {
      feeds.emplace_back(input.name, found->second);
    } else {
      feeds.emplace_back(input.name, input.default_value ? *input.default_value : MakeUp(input, guess, random));
    }
  }
  return feeds;
}

}  // namespace graph_transforms
