// Reads the attributes of a library function, as opposed to those of its nodes.
#pragma once

#include <string_view>

#include "cc/graph/library.h"

namespace graph_transforms {

// An empty value if the function has no such attribute.
AttrValue FunctionAttr(const Function& function, std::string_view key);

// A function written for one device, such as a cuDNN layer, may have a plain sibling that TensorFlow runs on a CPU in
// its place. This gives that sibling, or else the function itself.
const Function& CpuImplementationOf(const Function& function, const Library& library);

}  // namespace graph_transforms
