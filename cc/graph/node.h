// Node: one operation in a graph, with its attributes and edges. Each edge is recorded at both of its ends, so it can
// be moved in constant time.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "cc/graph/names.h"
#include "cc/graph/pool.h"
#include "cc/tensor/error.h"
#include "cc/tensor/tensor.h"

namespace graph_transforms {

class Graph;
class Node;

// A tensor: one output port of a node. A node converts to its first output.
struct Output {
  Output() = default;
  Output(Node& node, int port = 0) : node(&node), port(port) {}

  Node* operator->() const { return node; }
  Node& operator*() const { return *node; }
  bool operator==(const Output& other) const { return node == other.node && port == other.port; }
  bool operator!=(const Output& other) const { return !(*this == other); }

  Node* node = nullptr;
  int port = 0;  // kControlPort for the source of a control edge.
};

// An edge as its reader sees it: the source, and where among the source's uses the edge is.
struct Input : Output {
  int use_index;
};

// An edge as its source sees it.
struct Use {
  Node* reader;
  int slot;  // Its index among the reader's inputs, or among its controls.
  int port;  // kControlPort for a control edge.

  bool is_control() const { return port == kControlPort; }
};

// What the graph's caller does with a node. A node with any role is "listed", and keeps its name and its meaning.
struct Roles {
  bool fed = false;          // The caller may supply its value, so it is not constant.
  bool must_be_fed = false;  // The caller always supplies its value, so what it reads is not needed.
  bool fetched = false;      // The caller reads or runs it.
  bool higher_port = false;  // One of the tensors that the caller feeds or reads is not port 0.
};

// A pointer to a node stays valid as long as its graph, even after the node is removed.
class Node {
 public:
  Graph& graph() const { return *graph_; }
  // Small, unique within the graph, and the same in a copy of the graph.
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
  // Like SetOp, but also drops every attribute except the colocation.
  void ResetOp(std::string_view op);

  const Roles& roles() const { return roles_; }
  // Whether its result need not follow from its inputs: the caller may feed it, an op may update it in place, or its
  // inputs may change after it has run.
  bool fed() const { return roles_.fed || overwritten_ || is_snapshot_; }
  bool listed() const { return fed() || roles_.fetched; }
  bool overwritten() const { return overwritten_; }
  void MarkOverwritten() { overwritten_ = true; }
  void MarkSnapshot(bool is_snapshot) { is_snapshot_ = is_snapshot; }

  // `inputs` are the data inputs alone. These three lists are valid until the node's edges change.
  absl::Span<const Input> inputs() const { return inputs_; }
  absl::Span<const Input> controls() const { return controls_; }
  absl::Span<const Use> uses() const { return uses_; }
  int input_count() const { return inputs_.size(); }
  // Asking for an input that a malformed node lacks is an Error.
  Output input(int index) const;
  std::vector<Output> CopyInputs() const { return {inputs_.begin(), inputs_.end()}; }
  bool HasDataReaders() const;
  bool HasControlReaders() const;
  // Whether the caller or another node uses any output but the first.
  bool UsesHigherPort() const;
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
  // Makes the control edges out of this node start at `heir` instead.
  void MoveControlReaders(Node& heir);
  // Removes the control edges out of the node, and returns who had them.
  std::vector<Node*> DetachControlReaders();

  // Attributes, sorted by key. The bytes of a tensor under "value" are not in its attribute, but in content().
  absl::Span<const Attr* const> attrs() const { return attrs_; }
  const Blob& content() const { return content_; }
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
  Node& SetInts(std::string_view key, absl::Span<const int64_t> values);
  Node& SetFloat(std::string_view key, float value);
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
  friend class Interface;

  Node(Graph& graph, int id, const Op& op) : graph_(&graph), op_(&op), id_(id) {}
  Node(const Node&) = default;

  Input Link(Output source, int slot);
  void Unlink(Input edge);
  const Attr& ScalarAttr(std::string_view key, int field, uint64_t value) const;

  Graph* graph_;
  const Op* op_;
  int id_;
  Roles roles_;
  bool removed_ = false, overwritten_ = false, is_snapshot_ = false;
  Node *previous_ = nullptr, *next_ = nullptr;  // In graph order.
  absl::InlinedVector<Input, 2> inputs_;
  std::vector<Input> controls_;
  absl::InlinedVector<Use, 1> uses_;
  std::string_view name_, device_, other_fields_;  // Kept by the pool.
  AttrList attrs_;
  Blob content_;
};

}  // namespace graph_transforms
