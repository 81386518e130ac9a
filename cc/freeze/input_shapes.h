// Fixes the shapes of a model's inputs, as --input_shape asks.
#pragma once

#include <string>
#include <vector>

#include "cc/io/model.h"

namespace graph_transforms {

// Sizes with commas between them, as in "-1,224,224,3". Nothing if the text is anything else.
std::optional<Dims> ParseShape(std::string_view text);

// Narrows a placeholder's shape, and returns whether that changed it. Refuses a shape that contradicts its own.
bool PinShape(Node& placeholder, const Dims& shape);

// Refuses the shapes of these placeholders if some node cannot take what follows from them.
void RefuseShapesThatDoNotFit(const Graph& graph, const std::vector<Node*>& placeholders);

// Carries out requests such as "image:1,224,224,3", which name an input by its node or its signature key.
void PinInputShapes(Model& model, const std::vector<std::string>& requests);

}  // namespace graph_transforms
