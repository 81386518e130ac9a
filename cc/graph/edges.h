// The two ends of an edge, as transforms see them.
#pragma once

#include <algorithm>
#include <iterator>

#include "absl/types/span.h"
#include "cc/graph/names.h"

namespace graph_transforms {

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

// An edge as its source sees it.
struct Use {
  Node* reader;
  int slot;  // In the reader's inputs, or in its controls.
  int port;  // kControlPort for a control edge.

  bool is_control() const { return port == kControlPort; }
};

// Some of a node's edges, valid until those change. They are stored packed, and `Packed::Unpack` gives each as a T.
template <typename T, typename Packed>
class EdgeList {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = T;

    Iterator(const Node* node, const Packed* at) : node_(node), at_(at) {}
    T operator*() const { return at_->Unpack(*node_); }
    Iterator& operator++() { return ++at_, *this; }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }
    bool operator!=(const Iterator& other) const { return at_ != other.at_; }

   private:
    const Node* node_;
    const Packed* at_;
  };

  EdgeList(const Node& node, absl::Span<const Packed> packed) : node_(&node), packed_(packed) {}

  Iterator begin() const { return {node_, packed_.begin()}; }
  Iterator end() const { return {node_, packed_.end()}; }
  size_t size() const { return packed_.size(); }
  bool empty() const { return packed_.empty(); }
  T operator[](size_t index) const { return packed_[index].Unpack(*node_); }
  T front() const { return (*this)[0]; }
  T back() const { return (*this)[size() - 1]; }
  bool operator==(const EdgeList& other) const {
    return size() == other.size() && std::equal(begin(), end(), other.begin());
  }

 private:
  const Node* node_;
  absl::Span<const Packed> packed_;
};

// An edge as its reader stores it. It knows its place among the source's uses, so it can be moved in constant time.
struct PackedInput {
  int source;
  int use_index;

  inline Output Unpack(const Node& reader) const;
};

// An edge as its source stores it.
struct PackedUse {
  int reader, slot, port;

  inline Use Unpack(const Node& source) const;
};

using InputList = EdgeList<Output, PackedInput>;
using UseList = EdgeList<Use, PackedUse>;

}  // namespace graph_transforms
