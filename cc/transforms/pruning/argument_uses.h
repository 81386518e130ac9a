// Finds what the functions of a loop or conditional multiply each of its inputs by.
#pragma once

#include <map>
#include <string_view>

#include "cc/graph/graph.h"

namespace graph_transforms {

// How the functions of a While, If or Case use one of its inputs.
struct ArgumentUse {
  int partner = -1;          // The slot of the input that it is multiplied by.
  std::string_view product;  // The name of the Mul.
  bool other_uses = false;
};

// By slot, through nested loops and conditionals. An input that is missing is not used at all.
std::map<int, ArgumentUse> ArgumentUses(const Library& library, Node& node, int depth = 0);

}  // namespace graph_transforms
