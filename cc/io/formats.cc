#include "cc/io/formats.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cc/graph/proto.h"
#include "cc/graph/reader.h"
#include "cc/runtime/releases.h"
#include "google/protobuf/text_format.h"
#include "tensorflow/core/protobuf/saved_model.pb.h"

namespace graph_transforms {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kAccepted =
    "Accepted are a GraphDef (binary or text), a SavedModel folder, a checkpoint with its .meta file, and a Keras file";

struct Foreign {
  size_t offset;
  std::string_view magic;
  std::string_view what;
};

constexpr Foreign kForeignFormats[] = {
    {0, "PK\3\4", "a zip archive, or a .keras file that is cut short or piped; unpack it, or name the whole file"},
    {0, "\x1f\x8b", "a gzip archive; unpack it"},
    {0, "BZh", "a bzip2 archive; unpack it"},
    {0,
     "\xfd"
     "7zXZ",
     "an xz archive; unpack it"},
    {0, "\x28\xb5\x2f\xfd", "a zstd archive; unpack it"},
    {0, "7z\xbc\xaf", "a 7z archive; unpack it"},
    {257, "ustar\0"sv, "a tar archive; unpack it"},
    {257, "ustar  \0"sv, "a tar archive; unpack it"},
    {0, "\x89HDF", "an HDF5 (.h5) file, which is read only by its path"},
    {4, "TFL3", "a TensorFlow Lite (.tflite) model; start from the model that it was converted from"},
};

Error NotAModel(std::string_view what) { return Invalid("it is ", what, ". ", kAccepted); }

// Binary models have control characters from their first bytes on.
bool IsText(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 4096);
  return std::none_of(start.begin(), start.end(),
                      [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

class FirstError : public TextErrors {
 public:
  void Report(int line, int column, std::string_view message) override {
    if (text.empty()) text = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message.substr(0, 200));
  }
  std::string text;
};

template <typename Proto>
Blob TextToBinary(std::string_view text) {
  constexpr int kDeepestNesting = 100;  // As for the binary encoding.
  google::protobuf::Arena arena;
  Proto& proto = *google::protobuf::Arena::Create<Proto>(&arena);
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kDeepestNesting);
  if (!parser.ParseFromString(TextErrors::Text(text), &proto)) {
    throw NotAModel(absl::StrCat("text, but not a ", proto.GetDescriptor()->name(), " (", error.text, ")"));
  }
  return Blob(Serialize(proto));
}

std::string_view FirstWord(std::string_view text) {
  while (absl::StartsWith(text = absl::StripLeadingAsciiWhitespace(text), "#")) {
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
  return text.substr(0, text.find_first_of(" \t\r\n:{<"));
}

Decoded DecodeText(std::string_view text) {
  const std::string_view word = FirstWord(text);
  if (word.empty() && text.find_first_of("{<") == text.npos) throw NotAModel("empty");
  if (word == "saved_model_schema_version" || word == "meta_graphs") {
    return {Message::kSavedModel, true, TextToBinary<tensorflow::SavedModel>(text)};
  }
  if (word == "meta_info_def" || word == "graph_def") {
    return {Message::kMetaGraphDef, true, TextToBinary<tensorflow::MetaGraphDef>(text)};
  }
  Blob binary = TextToBinary<tensorflow::GraphDef>(text);
  if (wire::Find(binary.view(), tensorflow::GraphDef::kNodeFieldNumber).empty())
    throw NotAModel("a GraphDef with no nodes");
  return {Message::kGraphDef, true, std::move(binary)};
}

// The payload of the first field with this number, or nothing if the bytes are damaged before it.
std::string_view FirstField(std::string_view bytes, int number) try {
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(number)) return field.payload;
  }
  return {};
} catch (const Error&) {
  return {};
}

bool LooksLikeMetaGraph(std::string_view bytes) {
  return LooksLikeGraph(FirstField(bytes, tensorflow::MetaGraphDef::kGraphDefFieldNumber));
}

}  // namespace

void RefuseLfsPointer(const Blob& contents) {
  if (absl::StartsWith(contents.view(), "version https://git-lfs")) {
    throw NotAModel("a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  }
}

std::string_view TextOf(const Blob& contents) {
  const std::string_view bytes = contents.view();
  const bool marked = absl::StartsWith(bytes, "\xff\xfe") || absl::StartsWith(bytes, "\xfe\xff");
  const bool every_other_byte_zero =
      bytes.size() >= 6 && ((bytes[0] && !bytes[1] && bytes[2] && !bytes[3] && !bytes[5]) ||
                            (!bytes[0] && bytes[1] && !bytes[2] && bytes[3] && !bytes[4]));
  if (marked || every_other_byte_zero) throw Invalid("it is UTF-16 text; save it as UTF-8");
  return absl::StripPrefix(bytes, "\xef\xbb\xbf");
}

Decoded DecodeModelFile(const Blob& contents) {
  constexpr int kOnnxGraphField = 7;
  const std::string_view bytes = contents.view();
  if (bytes.size() > wire::kLargestMessage) throw NotAModel("larger than the 2 GiB that a protobuf can be");
  RefuseLfsPointer(contents);
  const bool text = IsText(bytes);
  if (!text && LooksLikeGraph(bytes)) return {Message::kGraphDef, false, contents};
  for (const auto& [offset, magic, what] : kForeignFormats) {
    if (bytes.size() > offset && absl::StartsWith(bytes.substr(offset), magic)) throw NotAModel(what);
  }
  try {
    TextOf(contents);
  } catch (const Error& error) {
    throw Invalid(error.what(), ". ", kAccepted);
  }
  // To the parser, a comment would then run to the end of the file.
  if (text && absl::StrContains(bytes, '\r') && !absl::StrContains(bytes, '\n') && absl::StrContains(bytes, '#'))
    throw Invalid("its lines end in a carriage return alone; save it with Unix or Windows line ends");
  if (text) return DecodeText(TextOf(contents));
  if (LooksLikeMetaGraph(bytes)) return {Message::kMetaGraphDef, false, contents};
  if (LooksLikeMetaGraph(FirstField(bytes, tensorflow::SavedModel::kMetaGraphsFieldNumber))) {
    return {Message::kSavedModel, false, contents};
  }
  if (bytes.front() == '\x08' && !FirstField(bytes, kOnnxGraphField).empty()) {
    throw NotAModel("an ONNX model; start from the model that it was converted from");
  }
  throw NotAModel("not a TensorFlow model, or is cut short or damaged");
}

}  // namespace graph_transforms
