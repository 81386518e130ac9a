#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "cc/graph/edges.h"
#include "cc/graph/error.h"
#include "cc/graph/names.h"
#include "cc/graph/pool.h"
#include "cc/graph/tensor.h"

namespace graph_transforms {

class Graph;

// How the graph's interface names a node. It goes with the name, whichever node bears that.
struct Listing {
  bool fed = false;          // The caller may supply its value, so it is not constant.
  bool cut = false;          // The caller must supply its value, so what it reads is not needed.
  bool fetched = false;      // The caller reads or runs it.
  bool higher_port = false;  // One of the listed tensors is not port 0.
};

// A node stays addressable after it is removed, until its graph is compacted between two transforms.
// It is small, since a file can spell one in a few dozen bytes: it refers to other nodes and to texts by id.
class Node {
 public:
  // A small content is packed among the texts, as a blob of its own would outweigh it or hold a page of the file.
  // Texts are never freed, so the bound is lower for a value that is computed, which may soon be replaced.
  static constexpr size_t kLargestPackedOnReading = 511, kLargestPacked = 64;

  Graph& graph() const { return *graph_; }
  int id() const { return id_; }
  bool removed() const { return previous_ == kRemoved; }
  inline std::string_view name() const;
  std::string_view device() const { return traits_->device; }
  void SetDevice(std::string_view device);

  std::string_view op() const { return op_info().name(); }
  const Op& op_info() const { return *traits_->op; }
  bool Is(std::string_view op) const { return op_info().name() == op; }
  bool IsAnyOf(std::initializer_list<std::string_view> ops) const {
    return std::find(ops.begin(), ops.end(), op()) != ops.end();
  }
  void SetOp(std::string_view op);
  // The same, but drops every attribute except the colocation.
  void ResetOp(std::string_view op);

  const Listing& listing() const { return listing_; }
  bool fed() const { return listing_.fed; }
  bool listed() const { return listing_.fed || listing_.fetched; }

  // Edges. `inputs` are the data inputs alone; asking for one that a malformed node lacks is an Error.
  InputList inputs() const { return {*this, inputs_}; }
  InputList controls() const { return {*this, rare_ ? rare_->controls : absl::Span<const PackedInput>()}; }
  UseList uses() const { return {*this, uses_}; }
  int input_count() const { return inputs_.size(); }
  Output input(int index) const;
  std::vector<Output> CopyInputs() const { return {inputs().begin(), inputs().end()}; }
  bool HasDataReaders() const;
  bool HasControlReaders() const;
  // The ports that are read, in ascending order.
  std::vector<int> ReadPorts() const;
  // The only data edge out of the node, if there is just one and it is from port 0.
  std::optional<Use> SoleDataUse() const;

  void AddInput(Output source);
  void SetInput(int index, Output source);
  void SetInputs(absl::Span<const Output> sources);
  void AddControl(Node& source);
  // A control edge if the port is kControlPort, and otherwise an input.
  void AddEdge(Output source) { source.port == kControlPort ? AddControl(*source) : AddInput(source); }
  void RemoveControl(int index);
  void RemoveControlsIf(absl::FunctionRef<bool(Node& source)> unwanted);
  void ClearEdges();
  // Points each data reader of port p at target(p).
  void MoveReaders(absl::FunctionRef<Output(int port)> target);
  // Those that wait for the node wait for `heir` instead.
  void MoveControlReaders(Node& heir);
  // Removes the control edges out of the node, and returns who had them.
  std::vector<Node*> DetachControlReaders();

  // Attributes, sorted by key. A tensor under "value" has its tensor_content apart, in content().
  absl::Span<const Attr* const> attrs() const { return traits_->attrs; }
  Blob content() const;
  const Attr* FindAttr(std::string_view key) const;
  // The attribute, or else the op's default, or else an empty value.
  const AttrValue& attr(std::string_view key) const;
  AttrValue CopyAttrWithContent(const Attr& attr) const;

  Node& SetAttr(const Attr& attr) { return SetAttrs({&attr}); }
  Node& SetAttrs(absl::Span<const Attr* const> attrs);
  Node& SetAttr(std::string_view key, const AttrValue& value);
  Node& SetType(std::string_view key, DataType dtype);
  Node& SetTypes(std::string_view key, absl::Span<const DataType> dtypes);
  Node& SetInt(std::string_view key, int64_t value);
  Node& SetBool(std::string_view key, bool value);
  Node& SetString(std::string_view key, std::string_view value);
  Node& SetShape(std::string_view key, const PartialShape& shape);
  // Takes `from`'s value, or its op's default.
  Node& CopyAttr(const Node& from, std::string_view key);
  void CopyAllAttrs(const Node& from);
  void RemoveAttr(std::string_view key);

  // The value of a Const, whether or not it is fed.
  std::optional<Tensor> value() const;
  void SetValue(const Tensor& value);
  // What the value takes in a file.
  size_t stored_bytes() const;

  // The encoded NodeDef fields that have no member here: debug and type information, and unknown ones.
  std::string_view other_fields() const;
  void SetOtherFields(std::string_view fields);

 private:
  friend class Graph;
  friend class GraphReader;
  friend class Snapshot;
  friend struct PackedInput;

  // In place of an id.
  static constexpr int kNone = -1, kRemoved = -2;

  // What most nodes do without.
  struct Rare {
    absl::InlinedVector<PackedInput, 2> controls;
    Blob large_content;
    Texts::Id other_fields = Texts::kEmpty;
  };

  Node(Graph& graph, int id, const Traits& traits) : graph_(&graph), traits_(&traits), id_(id) {}
  Node(Graph& graph, const Node& original);

  Rare& rare() { return *(rare_ ? rare_ : rare_ = std::make_unique<Rare>()); }
  template <typename Visit>
  void ForEachId(Visit visit) {
    for (int* id : {&id_, &previous_, &next_}) visit(*id);
    for (PackedUse& use : uses_) visit(use.reader);
    for (PackedInput& edge : inputs_) visit(edge.source);
    for (size_t i = 0; i < controls().size(); ++i) visit(rare_->controls[i].source);
  }
  PackedInput Link(Output source, int slot);
  void Unlink(PackedInput edge);
  void SetTraits(const Traits& traits);
  void SetContent(const Blob& content, size_t largest_packed = kLargestPacked);
  void CopyContent(const Node& from);
  const Attr& ScalarAttr(std::string_view key, int field, uint64_t value) const;

  Graph* graph_;
  const Traits* traits_;
  int id_, previous_ = kNone, next_ = kNone;
  Listing listing_;
  Texts::Id name_ = Texts::kEmpty, small_content_ = Texts::kEmpty;
  absl::InlinedVector<PackedInput, 2> inputs_;
  absl::InlinedVector<PackedUse, 1> uses_;
  std::unique_ptr<Rare> rare_;
};

}  // namespace graph_transforms
