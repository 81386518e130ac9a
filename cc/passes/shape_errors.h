// Finds the nodes that cannot take the shapes that reach them, inside calls, loops and branches too.
#pragma once

#include <string>
#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

struct ShapeError {
  std::string node;  // Inside a loop or branch, it is SITE/NODE.
  std::string message;
};

// What TensorFlow's shape functions object to, sources first. A loop is checked for its first step, unless it
// certainly takes none. A branch counts if it is certainly taken, if the caller chooses it, or if all branches fail.
std::vector<ShapeError> ShapeErrors(Graph graph);

}  // namespace graph_transforms
