#pragma once

#include <map>
#include <string>

#include "cc/io/files.h"
#include "cc/tensor/tensor.h"

namespace graph_transforms {

// The arrays in a file from numpy.savez or numpy.savez_compressed. One that holds neither numbers nor strings, as
// labels that are Python objects do, has the type DT_INVALID.
std::map<std::string, Tensor> ReadNpz(const Path& path);
std::map<std::string, Tensor> ParseNpz(std::string_view bytes);

}  // namespace graph_transforms
