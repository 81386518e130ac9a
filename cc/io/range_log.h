// Parses the log of value ranges that freeze_requantization_ranges reads.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace graph_transforms {

struct LoggedRanges {
  std::vector<float> mins, maxes;
};

// Collects, by node name, the lines such as "...;node__print__;__requant_min_max:[-1.2][3.4]", and skips all others.
std::map<std::string, LoggedRanges> ParseRangeLog(std::string_view log);

}  // namespace graph_transforms
