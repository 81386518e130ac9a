// Makes up the input values for verification, and fits those that the user gives to the model's inputs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cc/runtime/session.h"
#include "cc/verify/examples.h"

namespace graph_transforms {

struct InputSpec {
  std::string name;
  DataType dtype;
  PartialShape shape;
  std::optional<Tensor> default_value;
  PartialShape likely_shape = {};      // For making one up, if more can be guessed than `shape` says.
  std::vector<Feature> features = {};  // If the model parses the input as tf.Example records.
};

// A model does not say what it wants for sizes and scalars that it leaves open, so there are several guesses to try.
inline constexpr int kInputGuesses = 5;
// The first this many guesses include negative values, which show more faults. The rest suit roots and logarithms.
inline constexpr int kSignedGuesses = 2;

// Takes each input from `given`, or else makes it up from the seed. Fails where it cannot.
Feeds SampleInputs(const std::vector<InputSpec>& inputs, const std::map<std::string, Tensor>& given, int guess,
                   int seed = 0);

// Converts numbers to the input's type, and refuses a value that cannot be the input's.
Tensor FitToInput(const Tensor& value, const InputSpec& input);

}  // namespace graph_transforms
