// TensorFlow's own text for nodes, tensors and counts, for output that must match that of its graph tools.
#pragma once

#include <optional>
#include <string>

#include "cc/tensor/tensor.h"
#include "tensorflow/core/framework/node_def.pb.h"

namespace graph_transforms {

std::string DescribeNode(const tensorflow::NodeDef& node);
std::optional<std::string> DescribeDifference(const tensorflow::NodeDef& actual, const tensorflow::NodeDef& expected);
std::string DescribeTensor(const Tensor& tensor);
// As in "25.56M".
std::string DescribeCount(int64_t count);

}  // namespace graph_transforms
