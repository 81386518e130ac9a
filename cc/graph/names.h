// Parsing and checking the names of nodes and tensors, and suggesting one for a misspelling.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graph_transforms {

inline constexpr int kControlPort = -1;

// "node", "node:port" or "^node".
struct TensorName {
  std::string_view node;
  int port = 0;

  static TensorName Parse(std::string_view text);
};

// Drops the ":0" of "node:0". Any other name is returned as it is.
std::string ShortName(std::string_view tensor);

bool IsLegalNodeName(std::string_view name);
std::string ToLegalNodeName(std::string_view text);

// Splits at commas, trims, and leaves out empty names.
std::vector<std::string> SplitNames(std::string_view list);

// " Did you mean 'a' or 'b'?", or nothing when no candidate is close.
std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates);

}  // namespace graph_transforms
