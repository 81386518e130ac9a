#include "cc/passes/xla.h"

#include <algorithm>

#include "cc/graph/function_attrs.h"
#include "cc/graph/origin.h"
#include "cc/graph/ports.h"
#include "cc/passes/inlining.h"

namespace graph_transforms {
namespace {

constexpr std::string_view kMustCompile = "_XlaMustCompile";

// The shape that TensorFlow recorded when it traced the function.
PartialShape TracedShape(const Function& function, Output tensor) {
  tensor = OriginOf(tensor);
  const std::vector<Node*>& arguments = function.body().arguments;
  const bool is_argument = tensor->Is("_Arg") && !tensor->FindAttr(kOutputShapesAttr);
  const AttrValue shapes = is_argument ? FunctionAttr(function, "_input_shapes") : tensor->attr(kOutputShapesAttr);
  const int index =
      is_argument ? std::find(arguments.begin(), arguments.end(), tensor.node) - arguments.begin() : tensor.port;
  return index < shapes.list().shape_size() ? ShapeOf(shapes.list().shape(index)) : std::nullopt;
}

bool OnlyRearranges(const Node& node) {
  return node.IsAnyOf({"_Arg",         "_Retval",        "Const",          "NoOp",          "Identity",   "IdentityN",
                       "StopGradient", "ReadVariableOp", "Shape",          "Reshape",       "ExpandDims", "Squeeze",
                       "Transpose",    "Pack",           "Unpack",         "ConcatV2",      "Split",      "SplitV",
                       "Pad",          "Fill",           "SpaceToBatchND", "BatchToSpaceND"});
}

// XLA clamps a position that is out of range. Those that TensorFlow writes as constants are in range.
bool SelectsAtFixedPositions(const Node& node) {
  if (!node.Is("StridedSlice") && !(node.Is("GatherV2") && node.input(0)->Is("Shape"))) return false;
  return std::all_of(node.inputs().begin() + std::min(1, node.input_count()), node.inputs().end(),
                     [](const Output& position) { return ConstBehind(position) != nullptr; });
}

bool IsArithmeticOnSizes(const Node& node) {
  if (!IsIndexType(node.attr("T").type())) return false;
  if (node.IsAnyOf({"Add", "AddV2", "Sub", "Mul", "Prod"})) return true;
  // Only plain kernels refuse to divide by zero.
  const Node* divisor = node.IsAnyOf({"FloorDiv", "FloorMod"}) ? ConstBehind(node.input(1)) : nullptr;
  const std::vector<int64_t> values = divisor && divisor->value() ? divisor->value()->Ints() : std::vector<int64_t>{0};
  return std::count(values.begin(), values.end(), 0) == 0;
}

bool OnlyPreparesOperands(const Node& node) {
  return OnlyRearranges(node) || SelectsAtFixedPositions(node) || IsArithmeticOnSizes(node);
}

bool IsChannelsLastFloat(const Node& node) {
  return node.attr("T").type() == tensorflow::DT_FLOAT && node.attr("data_format").s() == "NHWC";
}

// Whether a list attribute of a channels-last op is [1, height, width, 1].
bool IsSpatial(const Node& node, std::string_view key) {
  const auto& sizes = node.attr(key).list().i();
  return sizes.size() == 4 && sizes[0] == 1 && sizes[3] == 1;
}

bool IsPlainConvolution(const Node& node) {
  return node.IsAnyOf({"Conv2D", "DepthwiseConv2dNative"}) && IsChannelsLastFloat(node) && IsSpatial(node, "strides") &&
         IsSpatial(node, "dilations");
}

bool ConvolvesAlike(const Function& function, const Node& node) {
  if (node.Is("DepthwiseConv2dNative")) {
    const auto &strides = node.attr("strides").list().i(), &dilations = node.attr("dilations").list().i();
    return strides[1] == strides[2] && dilations[1] == 1 && dilations[2] == 1;
  }
  const PartialShape image = TracedShape(function, node.input(0)), filter = TracedShape(function, node.input(1));
  return image && filter && image->size() == 4 && filter->size() == 4 && (*image)[3] > 0 && (*image)[3] == (*filter)[2];
}

bool RunsAlikeWithoutXla(const Function& function, Node& node) {
  if (OnlyPreparesOperands(node)) return true;
  if (IsPlainConvolution(node)) return ConvolvesAlike(function, node);
  if (node.IsAnyOf({"MaxPool", "AvgPool"})) {
    return IsChannelsLastFloat(node) && IsSpatial(node, "ksize") && IsSpatial(node, "strides");
  }
  if (node.Is("BiasAdd") || IsFusedBatchNorm(node)) return IsChannelsLastFloat(node) && !node.attr("is_training").b();
  // XLA keeps more precision between ops on narrower floats.
  const DataType dtype = node.attr("T").type();
  if (dtype != tensorflow::DT_FLOAT && dtype != tensorflow::DT_DOUBLE) return false;
  if (node.IsAnyOf({"Add", "AddV2", "Sub", "Mul", "RealDiv", "SquaredDifference", "BatchMatMulV2"})) {
    const PartialShape shape = TracedShape(function, node);
    return shape && shape->size() <= kMostBroadcastAxes;
  }
  return node.IsAnyOf({"MatMul", "AddN", "Sum",  "Mean",      "Softmax", "LogSoftmax", "Relu", "Relu6",
                       "Elu",    "Selu", "Tanh", "LeakyRelu", "Sigmoid", "Softplus",   "Erf",  "Erfc",
                       "Exp",    "Log",  "Neg",  "Abs",       "Square",  "Sqrt",       "Rsqrt"});
}

std::vector<const Function*> WithAllThatItCalls(const Function& function, const Library& library) {
  std::vector<const Function*> functions = library.NeededBy(*function.body().graph);
  functions.push_back(&function);
  return functions;
}

}  // namespace

bool IsCompiledByXla(const Node& call, const Function& function) {
  return call.attr(kMustCompile).b() || FunctionAttr(function, kMustCompile).b();
}

absl::flat_hash_set<const Function*> FunctionsCompiledByXla(const Graph& graph) {
  const Library& library = graph.library();
  absl::flat_hash_set<const Function*> compiled;
  const auto search = [&](const Graph& part) {
    for (const Node& node : part) {
      library.ForEachReferenced(node, [&](const Function& function) {
        if (compiled.contains(&function) || !(node.Is("XlaCallModule") || IsCompiledByXla(node, function))) return;
        for (const Function* each : WithAllThatItCalls(function, library)) compiled.insert(each);
      });
    }
  };
  search(graph);
  for (const Function* function : library.NeededBy(graph)) search(*function->body().graph);
  return compiled;
}

const Node* NodeThatMayNeedXla(const Function& function, const Library& library) {
  for (const Function* each : WithAllThatItCalls(function, library)) {
    for (Node& node : *each->body().graph) {
      if (!IsCall(node) && !library.Find(node.op()) && !RunsAlikeWithoutXla(*each, node)) return &node;
    }
  }
  return nullptr;
}

bool OnlyConvolves(const Function& function) {
  int convolutions = 0;
  for (const Node& node : *function.body().graph) {
    if (node.Is("Conv2D") && IsPlainConvolution(node)) {
      ++convolutions;
    } else if (!OnlyPreparesOperands(node)) {
      return false;
    }
  }
  return convolutions == 1;
}

}  // namespace graph_transforms
