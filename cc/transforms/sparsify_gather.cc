#include <algorithm>
#include <cmath>

#include "cc/freeze/state.h"
#include "cc/io/checkpoint.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;
using tensorflow::DT_INT64;

constexpr double kSmallestKept = 1e-5;

void DropFromSave(Rewriter& rw, Node& save, int slot) {
  constexpr int kFirstTensor = 3;
  const int entry = slot - kFirstTensor;
  for (int list_slot : {1, 2}) {
    const std::optional<Tensor> list = ConstantOf(save.input(list_slot));
    if (!list || entry < 0 || static_cast<size_t>(entry) >= list->strings().size())
      throw Invalid("the lists of '", save.name(), "' do not match its inputs");
    std::vector<std::string> strings(list->strings().begin(), list->strings().end());
    strings.erase(strings.begin() + entry);
    rw.SetConstantInput(save, list_slot, Tensor({list->size() - 1}, std::move(strings)));
  }
  std::vector<Output> inputs = save.CopyInputs();
  inputs.erase(inputs.begin() + slot);
  std::vector<DataType> types;
  for (int i = kFirstTensor; i < save.input_count(); ++i) {
    if (i != slot) types.push_back(InputType(save, i).value_or(DT_FLOAT));
  }
  save.SetInputs(inputs);
  save.SetTypes("dtypes", types);
}

// Removes the dense weights, with their Assign nodes and saver entries, unless something else reads them.
void RemoveDenseWeights(Rewriter& rw, Node& weights) {
  const auto only_maintains = [](const Use& use) {
    const Node& reader = *use.reader;
    if (use.is_control()) return true;
    if (reader.Is("SaveV2")) return reader.input_count() > 4;  // It cannot be left with nothing to save.
    return reader.Is("Assign") && use.slot == 0 && !reader.listed() && !reader.HasDataReaders();
  };
  if (weights.listed() || !std::all_of(weights.uses().begin(), weights.uses().end(), only_maintains)) return;
  weights.DetachControlReaders();
  while (!weights.uses().empty()) {
    const Use use = weights.uses().back();
    if (use.reader->Is("SaveV2")) {
      DropFromSave(rw, *use.reader, use.slot);
      continue;
    }
    // Initial values are often random, so what only they use is found by its readers and not by its effects.
    use.reader->DetachControlReaders();
    for (std::vector<Node*> pending = {use.reader}; !pending.empty();) {
      Node& node = *pending.back();
      pending.pop_back();
      if (node.removed() || !node.uses().empty() || node.listed() || IsVariable(node) || node.Is("RestoreV2")) continue;
      for (const Output& input : node.inputs()) pending.push_back(input.node);
      rw.graph().Remove(node);
    }
  }
  rw.graph().Remove(weights);
}

class Sparsifier {
 public:
  Sparsifier(const TransformFuncContext& context, Rewriter& rw, Node& init) : context_(context), rw_(rw), init_(init) {}

  // Gather(Identity(w), ids)  =>  ExpandDims(LookupTableFind(table of w, ids, 0), -1)
  void Sparsify(Node& gather) {
    Node& read = *gather.input(0);
    if (!read.Is("Identity") || read.fed()) return;
    Node& weights = *read.input(0);
    if (!weights.IsAnyOf({"Const", "Variable", "VariableV2"}) || weights.fed()) return;
    const PartialShape shape =
        ShapeOf(weights.Is("Const") ? weights.attr(kValueAttr).tensor().tensor_shape() : weights.attr("shape").shape());
    if (weights.attr("dtype").type() != DT_FLOAT || !shape || shape->size() != 2 || shape->back() != 1) {
      return rw_.Decline(gather, "its table is not float32 of shape [N,1]");
    }
    if (gather.Is("GatherV2") &&
        (ConstantInts(gather.input(2)) != std::vector<int64_t>{0} || gather.attr("batch_dims").i() != 0)) {
      return rw_.Decline(gather, "it does not gather along axis 0");
    }
    if (rw_.conditions().IsConditional(read)) return rw_.Decline(gather, "its table is inside a loop or branch");

    const auto name = [&](std::string_view part) { return absl::StrCat(gather.name(), "/", part); };
    const std::vector<Output> old = gather.CopyInputs();
    Output ids = gather.input(1);
    if (const DataType dtype = gather.attr("Tindices").type(); dtype != DT_INT64) {
      ids = rw_.AddNode(gather, name("Cast"), "Cast", {ids}).SetType("SrcT", dtype).SetType("DstT", DT_INT64);
    }
    Node& table = TableOf(weights);
    Node& find = rw_.AddNode(gather, name("LookupTableFind"), "LookupTableFind",
                             {table, ids, rw_.AddConst(gather, name("Const"), Tensor::Scalar(0))});
    find.SetType("Tin", DT_INT64).SetType("Tout", DT_FLOAT);
    Node& last_axis = rw_.AddConst(gather, name("ExpandDims/Const"), Tensor::OfInts(tensorflow::DT_INT32, {}, {-1}));
    rw_.InheritControls(gather, read);
    if (gather.Is("GatherV2")) rw_.InheritConstantControls(gather, gather.input(2));
    rw_.Become(gather, "ExpandDims", {find, last_axis}).SetType("T", DT_FLOAT).SetType("Tdim", tensorflow::DT_INT32);
    for (const Output& input : old) rw_.RemoveIfUnused(*input);
    if (!weights.removed() && IsVariable(weights) && read.removed()) RemoveDenseWeights(rw_, weights);
  }

 private:
  Tensor ValueOf(const Node& weights) {
    if (const std::optional<Tensor> value = weights.value()) return *value;
    if (weights.Is("Const"))
      throw Invalid("the value of constant '", weights.name(), "' is damaged, or too large to expand");
    if (!context_.Has("input_checkpoint"))
      throw Invalid("table '", weights.name(), "' is a variable, so 'input_checkpoint' is required");
    const Path path = context_.File("input_checkpoint");
    if (!checkpoint_) checkpoint_.emplace(path);
    for (const Use& use : weights.uses()) {
      const auto entry = use.reader->Is("Assign")
                             ? restored_.EntryOf(OriginOf(use.reader->input(1), Behind::kControlFlow))
                             : std::nullopt;
      if (!entry) continue;
      const Tensor value = checkpoint_->Read(entry->key, entry->slice);
      checkpoint_->CheckValuesRead();
      if (value.dtype() != DT_FLOAT || value.dims() != ShapeOf(weights.attr("shape").shape())) {
        throw Invalid("variable '", weights.name(), "' has another type or shape in '", path.native(),
                      "' than in the graph");
      }
      return value;
    }
    throw Invalid("no RestoreV2 says where the checkpoint keeps variable '", weights.name(),
                  "'; the graph needs its saver");
  }

  Node& TableOf(Node& weights) {
    if (tables_[weights]) return *tables_[weights];
    std::vector<int64_t> rows;
    std::vector<double> values;
    const std::vector<double> dense = ValueOf(weights).Floats();
    for (size_t row = 0; row < dense.size(); ++row) {
      if (std::abs(dense[row]) < kSmallestKept) continue;
      rows.push_back(row);
      values.push_back(dense[row]);
    }
    if (rows.empty()) rows = {0}, values = {0};  // A table cannot be initialised with nothing.

    const auto name = [&](std::string_view part) { return absl::StrCat(weights.name(), "/", part); };
    const Dims dims = {static_cast<int64_t>(rows.size())};
    Node& keys = rw_.AddConst(weights, name("indices"), Tensor::OfInts(DT_INT64, dims, rows));
    Node& kept = rw_.AddConst(weights, name("values"), Tensor::OfFloats(DT_FLOAT, dims, values));
    Node& table = rw_.AddNode(weights, name("HashTable"), "HashTable", {})
                      .SetType("key_dtype", DT_INT64)
                      .SetType("value_dtype", DT_FLOAT);
    Node& fill = rw_.AddNode(weights, name("InitializeTable"), "InitializeTable", {table, keys, kept});
    init_.AddControl(fill.SetType("Tkey", DT_INT64).SetType("Tval", DT_FLOAT));
    return *(tables_[weights] = &table);
  }

  const TransformFuncContext& context_;
  Rewriter& rw_;
  Node& init_;
  NodeMap<Node*> tables_;
  RestoredTensors restored_;
  std::optional<Checkpoint> checkpoint_;
};

void SparsifyGather(TransformFuncContext& context, Rewriter& rw) {
  Graph& graph = rw.graph();
  const std::string name = context.String("group_init_node");
  if (!IsLegalNodeName(name)) throw Invalid("'", name, "' is not a legal name for group_init_node");
  Node& init = graph.Find(name) ? *graph.Find(name) : graph.Add(name, "NoOp");
  if (!init.Is("NoOp"))
    throw Invalid("group_init_node '", name, "' is a ", init.op(), ", not a NoOp; choose another name");
  for (Node& node : graph) node.RemoveAttr(kOutputShapesAttr);

  const int64_t edits = graph.edits();
  Sparsifier sparsifier(context, rw, init);
  rw.Apply({"Gather", "GatherV2"}, [&](Node& gather) { sparsifier.Sparsify(gather); });
  const std::vector<Node*> initializers = graph.interface().Nodes(Interface::kInitializers);
  if (graph.edits() != edits && std::count(initializers.begin(), initializers.end(), &init) == 0) {
    graph.interface().Add(Interface::kInitializers, name);
  }
}

REGISTER_GRAPH_TRANSFORM("sparsify_gather", SparsifyGather)
    .Help(
        "Replaces a gather from a mostly zero float32 table of shape [N,1] by a hash table lookup. Values under 1e-5 "
        "count as zero.")
    .Takes(Parameter::Checkpoint("input_checkpoint", "Where tables that are variables get their values."))
    .Takes(Parameter::String("group_init_node", "The NoOp to run before inference; it is made if absent.")
               .Default("group_deps")
               .NamesNewNode())
    .MakesNamesWith({"Table", "/indices", "/values"});

}  // namespace
}  // namespace graph_transforms
