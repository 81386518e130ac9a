#include "cc/rules/convolutions.h"

#include "cc/rewrite/layers.h"

namespace graph_transforms {

std::optional<std::string_view> WhyNotPlainConvolution(const Node& conv, Shapes& shapes) {
  if (conv.attr("data_format").s() != "NHWC") return "its data_format is not NHWC";
  if (conv.attr("padding").s() == "EXPLICIT") return "it has explicit padding";
  if (!AllOnes(conv.attr("dilations"))) return "it is dilated";
  const PartialShape input = shapes.Of(conv.input(0)), filter = shapes.Of(conv.input(kWeightsSlot));
  if (!input || !filter || input->size() != 4 || filter->size() != 4 || input->back() < 0 || (*filter)[2] < 0) {
    return "the depth of its input is not known, so it may be a grouped convolution; give the graph's input a shape";
  }
  if (input->back() != (*filter)[2]) return "it is a grouped convolution";
  return std::nullopt;
}

}  // namespace graph_transforms
