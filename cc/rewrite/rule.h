// A rule is a local rewrite. It matches at one node, checks, and only then edits:
//
//   // Minimum(Relu(x), 6)  =>  Relu6(x)
//   void FuseRelu6(Node& node, Rewriter& rw) {
//     Output x;
//     if (!Match(node, m::Op("Minimum", m::Op("Relu", m::Any(&x)), m::Scalar(6)))) return;
//     if (...) return rw.Decline(node, "why not");
//     rw.Replace(node, Builder(rw, node).Op("Relu6", {x}));
//   }
//
// It is applied again to what it makes, so it must leave alone a node that it cannot improve.
#pragma once

#include <functional>
#include <string_view>

#include "cc/rewrite/builder.h"
#include "cc/rewrite/matcher.h"

namespace graph_transforms {

struct Rule {
  enum Stage {
    kEarly,  // It looks only at its node and at what that reads.
    kLate,   // It looks downstream too, so it waits until the early rules have been over the whole graph.
    kLast,   // Its result would stand in the way of other rules, so it waits for them all.
  };
  enum Target {
    kPortable,
    kTensorFlow,  // Its result is for TensorFlow alone: converters lack its ops, or do worse with them.
  };

  std::string_view name;
  OpNames roots;  // The ops that it is tried on; all if empty.
  std::string_view help;
  std::function<void(Node&, Rewriter&)> apply;
  Stage stage = kEarly;
  Target target = kPortable;
};

}  // namespace graph_transforms
