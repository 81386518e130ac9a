// Parses the text of --transforms into the names of transforms and their parameters.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graph_transforms {

// Keys and values, in the order given. A key may repeat.
using TransformFuncParameters = std::vector<std::pair<std::string, std::string>>;
using TransformParameters = std::vector<std::pair<std::string, TransformFuncParameters>>;

// Reads a list such as `a b(key=value, other="1,2")`. An Error points at the place where the string goes wrong.
TransformParameters ParseTransformParameters(std::string_view transforms);

}  // namespace graph_transforms
