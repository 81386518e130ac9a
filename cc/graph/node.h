#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "cc/graph/error.h"
#include "cc/graph/names.h"
#include "cc/graph/pool.h"
#include "cc/graph/tensor.h"

namespace graph_transforms {

class Graph;
class Node;

// A tensor: one port of a node. A node converts to its first output.
struct Output {
  Output() = default;
  Output(Node& node, int port = 0) : node(&node), port(port) {}

  Node* operator->() const { return node; }
  Node& operator*() const { return *node; }
  bool operator==(const Output& other) const { return node == other.node && port == other.port; }
  bool operator!=(const Output& other) const { return !(*this == other); }

  Node* node = nullptr;
  int port = 0;
};

// An edge as its reader holds it. It knows its place among the source's uses, so it can be moved in constant time.
struct Edge : Output {
  int use_index = 0;
};

// An edge as its source holds it.
struct Use {
  Node* reader;
  int slot;  // In the reader's inputs, or in its controls.
  int port;  // kControlPort for a control edge.

  bool is_control() const { return port == kControlPort; }
};

// How the graph's interface names a node. It goes with the name, whichever node bears that.
struct Listing {
  bool fed = false;          // The caller may supply its value, so it is not constant.
  bool cut = false;          // The caller must supply its value, so what it reads is not needed.
  bool fetched = false;      // The caller reads or runs it.
  bool higher_port = false;  // One of the listed tensors is not port 0.
};

// A node stays addressable after it is removed, until its graph goes.
class Node {
 public:
  Graph& graph() const { return *graph_; }
  int id() const { return id_; }
  bool removed() const { return removed_; }
  std::string_view name() const { return name_; }
  std::string_view device() const { return device_; }
  void SetDevice(std::string_view device);

  std::string_view op() const { return op_->name(); }
  const Op& op_info() const { return *op_; }
  bool Is(std::string_view op) const { return op_->name() == op; }
  bool IsAnyOf(std::initializer_list<std::string_view> ops) const {
    return std::find(ops.begin(), ops.end(), op()) != ops.end();
  }
  void SetOp(std::string_view op);

  const Listing& listing() const { return listing_; }
  bool fed() const { return listing_.fed; }
  bool listed() const { return listing_.fed || listing_.fetched; }

  // Edges. `inputs` are the data inputs alone; asking for one that a malformed node lacks is an Error.
  absl::Span<const Edge> inputs() const { return inputs_; }
  absl::Span<const Edge> controls() const { return controls_; }
  absl::Span<const Use> uses() const { return uses_; }
  int input_count() const { return inputs_.size(); }
  Output input(int index) const;
  std::vector<Output> CopyInputs() const { return {inputs_.begin(), inputs_.end()}; }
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
  void RemoveControl(int index);
  void RemoveControlsIf(absl::FunctionRef<bool(Node& source)> unwanted);
  void ClearEdges();
  // Points each data reader of port p at target(p).
  void MoveReaders(absl::FunctionRef<Output(int port)> target);
  // Removes the control edges out of the node, and returns who had them.
  std::vector<Node*> DetachControlReaders();

  // Attributes, sorted by key. A tensor under "value" has its tensor_content apart, in content().
  absl::Span<const Attr* const> attrs() const { return attrs_; }
  const Blob& content() const { return content_; }
  const Attr* FindAttr(std::string_view key) const;
  // The attribute, or else the op's default, or else an empty value.
  const AttrValue& attr(std::string_view key) const;
  AttrValue CopyAttrWithContent(const Attr& attr) const;

  Node& SetAttr(const Attr& attr);
  Node& SetAttr(std::string_view key, const AttrValue& value);
  Node& SetEncodedAttr(std::string_view entry, const Blob& source);  // `entry` lies within `source`.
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
  std::string_view other_fields() const { return other_fields_; }
  void SetOtherFields(std::string_view fields);

 private:
  friend class Graph;
  friend class GraphReader;

  Node(Graph& graph, int id, std::string_view name, const Op& op) : graph_(&graph), id_(id), name_(name), op_(&op) {}

  Edge& EdgeOf(const Use& use);
  Edge Link(Output source, int slot);
  void Unlink(const Edge& edge);
  Node& SetScalarAttr(std::string_view key, int field, uint64_t value);

  Graph* graph_;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  int id_;
  Listing listing_;
  bool removed_ = false;
  std::string_view name_;
  const Op* op_;
  absl::InlinedVector<Edge, 2> inputs_;
  absl::InlinedVector<Use, 2> uses_;
  std::vector<Edge> controls_;
  absl::InlinedVector<const Attr*, 4> attrs_;
  Blob content_;
  std::string_view device_;
  std::string_view other_fields_;
};

// Something about each node, found by its id. It grows with the graph.
template <typename T>
class NodeMap {
 public:
  T& operator[](const Node& node) {
    if (static_cast<size_t>(node.id()) >= values_.size()) values_.resize(2 * node.id() + 16);
    return values_[node.id()].value;
  }

 private:
  struct Slot {  // Keeps vector<bool> out of it.
    T value{};
  };
  std::vector<Slot> values_;
};

}  // namespace graph_transforms
