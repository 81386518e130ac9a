#include "cc/graph/snapshot.h"

#include "cc/graph/reader.h"
#include "cc/graph/writer.h"

namespace graph_transforms {

Snapshot::Snapshot(const Graph& graph) : encoded_(WriteGraph(graph)), interface_(graph.interface()) {}

void Snapshot::Restore(Graph& graph) const {
  graph = *ReadGraph(Blob(encoded_.ToString()), /*dangling=*/nullptr, graph.shared_pool());
  graph.interface() = interface_;
  graph.MarkListedNodes();
}

}  // namespace graph_transforms
