#include "cc/transforms/quantize/for_converters.h"

#include <algorithm>
#include <cmath>

#include "cc/rewrite/matcher.h"

namespace graph_transforms {
namespace {

bool HasScalarOperand(const Node& node) {
  return IsBinary(node) && (ConstantFloat(node.input(0)) || ConstantFloat(node.input(1)));
}

}  // namespace

NodeMap<bool> PartsOfGelus(const Graph& graph) {
  NodeMap<bool> parts;
  for (Node& erf : graph) {
    if (!erf.IsAnyOf({"Erf", "Erfc"})) continue;
    parts[*erf.input(0)] |= HasScalarOperand(*erf.input(0));
    // After it come the scalars, in any order, and one product with x or with half of x.
    bool has_product = false;
    for (std::optional<Use> use = erf.SoleDataUse(); use; use = use->reader->SoleDataUse()) {
      Node& node = *use->reader;
      if (!HasScalarOperand(node)) {
        if (!node.Is("Mul") || std::exchange(has_product, true)) break;
        Node& other = *node.input(1 - use->slot);
        parts[other] |= HasScalarOperand(other) && other.SoleDataUse();
      }
      parts[node] = true;
    }
  }
  return parts;
}

void MakeBiasUneven(Rewriter& rw, Node& layer, Node& add) {
  const int slot = add.input(0).node == &layer ? 1 : 0;
  const Tensor bias = *ConstantOf(add.input(slot));
  std::vector<double> values = bias.Floats();
  if (values.empty() || values[0] == 0 || !std::equal(values.begin() + 1, values.end(), values.begin())) return;
  const PartialShape shape = rw.shapes().Of(layer);
  const int64_t channels = bias.size() > 1 || add.Is("BiasAdd") ? bias.size()
                           : shape && !shape->empty()           ? shape->back()
                                                                : 0;
  if (channels < 2) return;
  values.resize(channels, +values[0]);
  values.back() = std::nextafter(static_cast<float>(values[0]), 0.0f);
  Dims dims(std::max(bias.rank(), 1), 1);
  dims.back() = channels;
  rw.SetConstantInput(add, slot, Tensor::OfFloats(bias.dtype(), dims, values));
}

}  // namespace graph_transforms
