// Decodes a binary GraphDef, or one of its functions, into a Graph.
#pragma once

#include <memory>

#include "cc/graph/graph.h"

namespace graph_transforms {

using DanglingEdges = std::vector<std::pair<std::string, std::string>>;  // (source, reader)

// The graph refers to `encoded`, which must be a view, instead of copying its weights. Refuses two nodes of one name,
// and an edge from a missing node; with `dangling`, such edges are left out and listed there instead.
std::unique_ptr<Graph> ReadGraph(const Blob& encoded, DanglingEdges* dangling = nullptr);

// Whether the bytes are laid out as a GraphDef with nodes, whatever their edges are like.
bool LooksLikeGraph(std::string_view encoded);

FunctionBody ReadFunctionBody(std::shared_ptr<Pool> pool, const Function& function);

}  // namespace graph_transforms
