#include "cc/runtime/wording.h"

#include "cc/runtime/convert.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/lib/strings/numbers.h"
#include "tensorflow/core/util/equal_graph_def.h"

namespace graph_transforms {

std::string DescribeNode(const tensorflow::NodeDef& node) { return tensorflow::SummarizeNodeDef(node); }

std::optional<std::string> DescribeDifference(const tensorflow::NodeDef& actual, const tensorflow::NodeDef& expected) {
  std::string difference;
  if (tensorflow::EqualNodeDef(actual, expected, &difference)) return std::nullopt;
  return difference;
}

std::string DescribeTensor(const Tensor& tensor) { return ToTensorFlow(tensor).DebugString(); }

std::string DescribeCount(int64_t count) { return tensorflow::strings::HumanReadableNum(count); }

}  // namespace graph_transforms
