#include "cc/passes/devices.h"

#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

void RemoveDevice(TransformFuncContext&, Rewriter& rw) { ClearDevices(rw.graph()); }

REGISTER_GRAPH_TRANSFORM("remove_device", RemoveDevice)
    .Help("Clears the device of every node, in function bodies too.");

void SetDevice(TransformFuncContext& context, Rewriter& rw) {
  const std::string device = context.String("device");
  const bool if_default = context.Bool("if_default");
  for (Node& node : rw.graph()) {
    if (!if_default || node.device().empty()) node.SetDevice(device);
  }
}

REGISTER_GRAPH_TRANSFORM("set_device", SetDevice)
    .Help("Sets the device of every node.")
    .Takes(Parameter::String("device", "The device, in double quotes: `\"/device:CPU:0\"`."))
    .Takes(Parameter::Bool("if_default", "Changes only nodes that have no device.").Default("false"));

}  // namespace
}  // namespace graph_transforms
