#include "cc/runtime/evaluator.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/graph/writer.h"
#include "cc/runtime/convert.h"
#include "cc/runtime/folding_device.h"
#include "cc/runtime/kernels.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tsl/platform/denormal.h"

namespace graph_transforms {
namespace {

namespace tf = tensorflow;
using tf::shape_inference::DimensionHandle;
using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

// Shape functions go through every port, so a node that claims more than this is not worth asking about.
constexpr int64_t kMostPorts = 1 << 20;

// Serves all nodes that have the same op and attributes.
struct Operation {
  absl::Status status;
  tf::NodeDef def;
  const tf::OpRegistrationData* registration = nullptr;
  tf::DataTypeVector input_types, output_types;
  std::optional<absl::StatusOr<std::unique_ptr<tf::OpKernel>>> kernel;
};

absl::Status Describe(const Node& node, Operation& operation) {
  TF_RETURN_IF_ERROR(tf::OpRegistry::Global()->LookUp(std::string(node.op()), &operation.registration));
  const tf::OpDef& op = operation.registration->op_def;
  for (const auto& output : op.output_arg()) {
    if (node.attr(output.number_attr()).i() > kMostPorts) return absl::InvalidArgumentError("it has too many outputs");
  }
  for (const auto& input : op.input_arg()) {
    if (node.attr(input.number_attr()).i() > node.input_count()) return absl::InvalidArgumentError("it lacks inputs");
  }
  operation.def = ToKernelNodeDef(node);
  for (auto& [key, value] : *operation.def.mutable_attr()) {
    const auto is_type = [](int type) { return tf::DataType_IsValid(type); };
    if (!is_type(value.type()) || !std::all_of(value.list().type().begin(), value.list().type().end(), is_type)) {
      return absl::InvalidArgumentError(absl::StrCat("its attribute '", key, "' holds an unknown type"));
    }
  }
  TF_RETURN_IF_ERROR(tf::ValidateNodeDef(operation.def, op));
  return tf::InOutTypesForNode(operation.def, op, &operation.input_types, &operation.output_types);
}

// TensorFlow's shape functions for these crash on many inputs that they should refuse, so they are not called.
bool HasFragileShapeFunction(std::string_view op) {
  return absl::StartsWith(op, "BoostedTrees") || absl::StartsWith(op, "Collective");
}

// What other shape functions take for granted.
absl::Status CheckSizeOperand(const Operation& operation, absl::Span<const PartialShape> shapes) {
  const std::string& op = operation.def.op();
  const bool splits = op == "SplitV";
  if ((!splits && !absl::StartsWith(op, "QueueDequeueMany")) || !shapes[1]) return absl::OkStatus();
  const int64_t count = ElementCount(*shapes[1]), wanted = splits ? operation.output_types.size() : 1;
  if (count < 0 || count == wanted) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("its input 1 has ", count, " elements, not ", wanted));
}

// Converts shapes for one shape function, which hands on the handle of a dimension that it does not change.
class Handles {
 public:
  explicit Handles(InferenceContext& context) : context_(context) {}

  ShapeHandle From(const PartialShape& shape) {
    if (!shape) return context_.UnknownShape();
    std::vector<DimensionHandle> dims;
    for (int64_t size : *shape) {
      dims.push_back(IsSymbol(size) ? HandleOf(size) : context_.MakeDim(std::max<int64_t>(size, -1)));
    }
    return context_.MakeShape(dims);
  }

  PartialShape ToShape(ShapeHandle shape) {
    if (!context_.RankKnown(shape)) return std::nullopt;
    Dims dims;
    for (int axis = 0; axis < context_.Rank(shape); ++axis) {
      const DimensionHandle dim = context_.Dim(shape, axis);
      const auto symbol = symbols_.find(dim.Handle());
      dims.push_back(symbol != symbols_.end() ? symbol->second : std::max<int64_t>(context_.Value(dim), -1));
    }
    return dims;
  }

 private:
  DimensionHandle HandleOf(int64_t symbol) {
    const auto [entry, added] = handles_.try_emplace(symbol);
    if (added) symbols_[(entry->second = context_.UnknownDim()).Handle()] = symbol;
    return entry->second;
  }

  InferenceContext& context_;
  absl::flat_hash_map<int64_t, DimensionHandle> handles_;
  absl::flat_hash_map<size_t, int64_t> symbols_;
};

absl::Status TooLarge(int64_t max_bytes) {
  return absl::ResourceExhaustedError(absl::StrCat("its result takes more than ", max_bytes, " bytes"));
}

}  // namespace

class Evaluator::Impl {
 public:
  explicit Impl(int producer) : producer_(producer) { LoadKernels(); }

  Operation& OperationOf(const Node& node) {
    Key key = {&node.op_info(), node.input_count(), {}};
    for (const Attr* attr : node.attrs()) {
      if (attr->key.substr(0, 1) != "_") std::get<2>(key).push_back(attr);
    }
    std::unique_ptr<Operation>& operation = operations_[key];
    if (!operation) {
      operation = std::make_unique<Operation>();
      operation->status = Describe(node, *operation);
    }
    return *operation;
  }

  // `values` has a null for each unknown value. `partial_values` is empty, or has one entry for each input.
  absl::StatusOr<std::vector<PartialShape>> Infer(const Operation& operation, absl::Span<const PartialShape> shapes,
                                                  const std::vector<const tf::Tensor*>& values,
                                                  absl::Span<const PartialShape> partial_values) {
    std::vector<PartialShape> results(operation.output_types.size());
    if (!operation.registration->shape_inference_fn || HasFragileShapeFunction(operation.def.op())) return results;
    TF_RETURN_IF_ERROR(CheckSizeOperand(operation, shapes));
    InferenceContext context(producer_, operation.def, operation.registration->op_def,
                             std::vector<ShapeHandle>(shapes.size()), values, {}, {});
    TF_RETURN_IF_ERROR(context.construction_status());
    Handles handles(context);
    for (size_t i = 0; i < shapes.size(); ++i) context.SetInput(i, handles.From(shapes[i]));
    std::vector<ShapeHandle> as_shapes;
    for (const PartialShape& value : partial_values) as_shapes.push_back(value ? handles.From(value) : ShapeHandle());
    context.set_input_tensors_as_shapes(as_shapes);
    TF_RETURN_IF_ERROR(operation.registration->shape_inference_fn(&context));
    for (size_t i = 0; i < results.size(); ++i) results[i] = handles.ToShape(context.output(static_cast<int>(i)));
    return results;
  }

  absl::StatusOr<std::vector<Tensor>> Compute(Operation& operation, absl::Span<tf::Tensor> inputs, int64_t max_bytes) {
    if (!device_) device_ = std::make_unique<FoldingDevice>();
    if (!operation.kernel) operation.kernel = NewKernel(operation);
    TF_RETURN_IF_ERROR(operation.kernel->status());

    absl::InlinedVector<tf::TensorValue, 4> values;
    for (tf::Tensor& input : inputs) values.emplace_back(&input);
    const absl::InlinedVector<tf::AllocatorAttributes, 4> allocator_attributes(
        std::max(inputs.size(), operation.output_types.size()));
    tf::OpKernelContext::Params params;
    params.device = device_.get();
    params.op_kernel = operation.kernel->value().get();
    params.inputs = values;
    params.input_alloc_attrs = absl::MakeConstSpan(allocator_attributes.data(), inputs.size());
    params.output_attr_array = allocator_attributes.data();
    params.runner = &run_inline_;
    params.resource_manager = device_->resource_manager();
    tf::OpKernelContext context(&params);
    {
      const tsl::port::ScopedFlushDenormal as_in_a_session;
      const FoldingDevice::Limit limit(max_bytes, inputs);
      params.op_kernel->Compute(&context);
    }
    TF_RETURN_IF_ERROR(context.status());

    std::vector<Tensor> results;
    int64_t bytes = 0;
    for (int i = 0; i < context.num_outputs(); ++i) {
      const std::optional<Tensor> result =
          context.mutable_output(i) ? FromTensorFlow(*context.mutable_output(i)) : std::nullopt;
      if (!result) return absl::UnimplementedError("its result cannot be stored in a graph");
      bytes += results.emplace_back(*result).byte_size();
    }
    if (bytes > max_bytes) return TooLarge(max_bytes);
    return results;
  }

 private:
  using Key = std::tuple<const Op*, int, absl::InlinedVector<const Attr*, 4>>;

  absl::StatusOr<std::unique_ptr<tf::OpKernel>> NewKernel(const Operation& operation) {
    for (const auto& attr : operation.registration->op_def.attr()) {
      if (attr.type() == "func" || attr.type() == "list(func)") return absl::UnimplementedError("it calls a function");
    }
    absl::Status status;
    std::unique_ptr<tf::OpKernel> kernel =
        tf::CreateOpKernel(tf::DEVICE_CPU, device_.get(), device_->GetAllocator({}), operation.def, producer_, &status);
    if (absl::IsNotFound(status)) return absl::UnimplementedError("it has no CPU kernel");
    TF_RETURN_IF_ERROR(status);
    if (kernel->AsAsync()) return absl::UnimplementedError("its kernel needs a session");
    return kernel;
  }

  const int producer_;
  std::unique_ptr<FoldingDevice> device_;
  absl::flat_hash_map<Key, std::unique_ptr<Operation>> operations_;
  std::function<void(std::function<void()>)> run_inline_ = [](const std::function<void()>& task) { task(); };
};

Evaluator::Evaluator(const Graph& graph) : graph_(graph) {}
Evaluator::~Evaluator() = default;

Evaluator::Impl& Evaluator::impl() {
  if (!impl_) impl_ = std::make_unique<Impl>(graph_.producer());
  return *impl_;
}

void Evaluator::AlignValue(Node& constant) {
  constexpr size_t kCheapToCopyBytes = 64;
  const Blob content = constant.content();
  if (content.size() <= kCheapToCopyBytes || IsAlignedForKernels(content)) return;
  if (const std::optional<Tensor> value = constant.value()) constant.SetValue(*FromTensorFlow(ToTensorFlow(*value)));
}

absl::Status Evaluator::Validate(const Node& node) { return impl().OperationOf(node).status; }

absl::StatusOr<std::vector<PartialShape>> Evaluator::InferShapes(const Node& node,
                                                                 absl::Span<const Fact* const> inputs) {
  const Operation& operation = impl().OperationOf(node);
  TF_RETURN_IF_ERROR(operation.status);
  std::vector<PartialShape> shapes, partial_values(inputs.size());
  std::vector<tf::Tensor> storage;
  storage.reserve(inputs.size());
  std::vector<const tf::Tensor*> values(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Fact& fact = *inputs[i];
    shapes.push_back(fact.shape);
    if (!fact.value || fact.value->dtype() != operation.input_types[i]) continue;
    if (!fact.partial) {
      values[i] = &storage.emplace_back(ToTensorFlow(*fact.value));
    } else if (fact.value->rank() == 1) {
      const std::vector<int64_t> sizes = fact.value->Ints();
      partial_values[i].emplace(sizes.begin(), sizes.end());
    }
  }
  return impl().Infer(operation, shapes, values, partial_values);
}

absl::StatusOr<std::vector<Tensor>> Evaluator::Run(const Node& node, absl::Span<const Tensor> inputs,
                                                   int64_t max_bytes) {
  Operation& operation = impl().OperationOf(node);
  TF_RETURN_IF_ERROR(operation.status);
  std::vector<PartialShape> shapes;
  std::vector<tf::Tensor> tensors;
  tensors.reserve(inputs.size());
  std::vector<const tf::Tensor*> values;
  int64_t longest_string = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dtype() != operation.input_types[i]) {
      return absl::InvalidArgumentError(absl::StrCat("its input ", i, " has the wrong type"));
    }
    shapes.push_back(inputs[i].dims());
    values.push_back(&tensors.emplace_back(ToTensorFlow(inputs[i])));
    for (const std::string& text : inputs[i].strings()) longest_string = std::max<int64_t>(longest_string, text.size());
  }

  // The shape function checks what some kernels take for granted, and foretells the size of the results.
  TF_ASSIGN_OR_RETURN(const std::vector<PartialShape> foretold, impl().Infer(operation, shapes, values, {}));
  double bytes = 0;
  for (size_t i = 0; i < foretold.size(); ++i) {
    const DataType dtype = operation.output_types[i];
    if (dtype != tf::DT_STRING && ElementSize(dtype) == 0) {
      return absl::UnimplementedError("its result cannot be stored in a graph");
    }
    double size = dtype == tf::DT_STRING ? longest_string : ElementSize(dtype);
    for (int64_t length : foretold[i].value_or(Dims())) size *= std::abs(length);
    bytes += size;
  }
  if (bytes > max_bytes) return TooLarge(max_bytes);
  return impl().Compute(operation, absl::MakeSpan(tensors), max_bytes);
}

}  // namespace graph_transforms
