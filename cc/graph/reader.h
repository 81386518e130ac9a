#pragma once

#include <memory>

#include "cc/graph/graph.h"

namespace graph_transforms {

using DanglingEdges = std::vector<std::pair<std::string, std::string>>;  // (source, reader)

// Reads a binary GraphDef from a view, which the graph goes on referring to. Refuses two nodes of one name and an
// edge from a node that is missing; with `dangling`, such edges are left out and listed there.
std::unique_ptr<Graph> ReadGraph(const Blob& encoded, DanglingEdges* dangling = nullptr);

// Whether the bytes are laid out as a GraphDef with nodes, whatever their edges are like.
bool LooksLikeGraph(std::string_view encoded);

FunctionBody ReadFunctionBody(std::shared_ptr<Pool> pool, const Function& function);

}  // namespace graph_transforms
