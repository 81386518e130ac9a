#include "cc/passes/devices.h"

#include "cc/graph/wire.h"
#include "tensorflow/core/framework/function.pb.h"

namespace graph_transforms {

void ClearDevices(Graph& graph) {
  using tensorflow::FunctionDef;
  constexpr int kDevice = tensorflow::NodeDef::kDeviceFieldNumber;
  for (Node& node : graph) node.SetDevice("");

  // Editing the encoding works even for bodies whose ops are unknown.
  const auto functions = graph.library().functions();
  for (const auto& function : functions) {
    std::string cleared;
    wire::Reader reader(function->encoded().view());
    for (wire::Field field; reader.Next(field);) {
      if (field.Is(FunctionDef::kNodeDefFieldNumber)) {
        wire::AppendField(cleared, FunctionDef::kNodeDefFieldNumber, wire::Without(field.payload, kDevice));
      } else {
        cleared.append(field.whole);
      }
    }
    if (cleared.size() == function->encoded().size()) continue;
    graph.library().Add(std::make_shared<Function>(graph.shared_pool(), Blob(std::move(cleared))));
    graph.CountEdit();
  }
}

}  // namespace graph_transforms
