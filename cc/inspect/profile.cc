#include "cc/inspect/profile.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "cc/graph/names.h"
#include "cc/graph/proto.h"
#include "cc/tensor/tensor.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/step_stats.pb.h"
#include "tensorflow/core/protobuf/config.pb.h"

namespace graph_transforms {
namespace {

namespace tf = tensorflow;

// A node as its statistics describe it, in a label such as "[memory] name = Op(input, input)".
tf::NodeDef FromLabel(const tf::NodeExecStats& stats) {
  tf::NodeDef node;
  const std::string_view label = stats.timeline_label();
  const size_t equals = label.find(" = "), open = label.find('(', equals);
  if (open == label.npos) return node;
  node.set_op(std::string(label.substr(equals + 3, open - equals - 3)));
  for (std::string_view input : absl::StrSplit(label.substr(open + 1, label.size() - open - 2), ", "))
    node.add_input(std::string(input));
  return node;
}

// Each distinct letter of the equation is one loop of the product.
double EinsumMultiplications(std::string_view equation, const Dims& a, const Dims& b) {
  const std::vector<std::string_view> terms = absl::StrSplit(equation.substr(0, equation.find("->")), ',');
  if (terms.size() != 2) return 0;
  std::map<char, double> sizes;
  for (const auto& [term, dims] : {std::pair(terms[0], a), std::pair(terms[1], b)}) {
    const size_t dots = std::min(term.find("..."), term.size());
    const size_t after = term.size() - std::min(dots + 3, term.size());
    if (dots + after > dims.size()) return 0;
    for (size_t i = 0; i < dots; ++i) sizes[term[i]] = dims[i];
    for (size_t i = 1; i <= after; ++i) sizes[term[term.size() - i]] = dims[dims.size() - i];
    sizes['.'] =
        std::max<double>(sizes['.'], ElementCount(absl::MakeSpan(dims).subspan(dots, dims.size() - dots - after)));
  }
  double product = 1;
  for (const auto& [letter, size] : sizes) product *= size;
  return product;
}

// Fused, quantized and oneDNN ops have the plain op's name within theirs, and take its inputs first.
double Multiplications(const tf::NodeDef& node, absl::FunctionRef<Dims(int slot)> input, const Dims& output) {
  const auto is = [&](std::string_view part) { return absl::StrContains(node.op(), part); };
  const auto count = [](absl::Span<const int64_t> dims) { return static_cast<double>(ElementCount(dims)); };
  if (is("Einsum") && node.attr().contains("equation"))
    return EinsumMultiplications(node.attr().at("equation").s(), input(0), input(1));
  if (output.size() < 2 || count(output) == 0) return 0;
  if (is("BlockLSTM")) return count(input(4)) * count(output) / output.back();
  if (is("MatMul") && input(0).size() >= 2) {
    const Dims left = input(0);
    return count(output) * count(absl::MakeSpan(left).last(2)) / output[output.size() - 2];
  }
  if (!is("Conv") || is("BackpropFilter")) return 0;
  const Dims filter = input(is("FusedResizeAndPad") ? 3 : node.op() == "FusedPadConv2D" ? 2 : 1);
  if (filter.size() < 4) return 0;
  const double per_output = count(absl::MakeSpan(filter).first(filter.size() - (is("Depthwise") ? 2 : 1)));
  return per_output * count(is("BackpropInput") ? input(2) : output);
}

// The nodes inside these have statistics of their own. Those in a While or a call that XLA compiled do not.
bool OnlyWaitsForFunction(const tf::NodeDef& node) {
  constexpr std::string_view kOps[] = {"PartitionedCall", "StatefulPartitionedCall", "If", "StatelessIf", "Case",
                                       "StatelessCase"};
  const auto compiled = node.attr().find("_XlaMustCompile");
  if (compiled != node.attr().end() && compiled->second.b()) return false;
  return std::count(std::begin(kOps), std::end(kOps), node.op()) > 0;
}

void AddRun(const tf::RunMetadata& run, std::map<std::string, Profile::Entry>& nodes) {
  absl::flat_hash_map<std::string_view, const tf::NodeDef*> definitions;
  for (const tf::GraphDef& graph : run.partition_graphs()) {
    for (const tf::NodeDef& node : graph.node()) definitions[node.name()] = &node;
  }
  // Nodes are listed as they finish, so in a loop these are the shapes of the latest iteration.
  absl::flat_hash_map<std::pair<std::string_view, int>, Dims> shapes;
  for (const tf::DeviceStepStats& device : run.step_stats().dev_stats()) {
    for (const tf::NodeExecStats& stats : device.node_stats()) {
      for (const tf::NodeOutput& output : stats.output())
        shapes[{stats.node_name(), output.slot()}] = ShapeOf(output.tensor_description().shape()).value_or(Dims());
      const auto defined = definitions.find(stats.node_name());
      const tf::NodeDef node = defined == definitions.end() ? FromLabel(stats) : *defined->second;
      if (stats.node_name() == "_SOURCE" || OnlyWaitsForFunction(node)) continue;
      const auto input = [&](int slot) {
        if (slot >= node.input_size()) return Dims();
        const TensorName name = TensorName::Parse(node.input(slot));
        const auto found = shapes.find(std::pair(name.node, name.port));
        return found == shapes.end() ? Dims() : found->second;
      };
      Profile::Entry& entry = nodes[stats.node_name()];
      entry.op = node.op();
      entry.count += 1;
      entry.seconds += stats.all_end_rel_nanos() * 1e-9;
      entry.flops += 2 * Multiplications(node, input, shapes[{stats.node_name(), 0}]);
    }
  }
}

}  // namespace

Profile ProfileOf(const std::vector<std::string>& traces) {
  std::map<std::string, Profile::Entry> nodes, ops;
  for (const std::string& trace : traces) AddRun(Parse<tf::RunMetadata>(trace), nodes);
  const double runs = traces.size();
  Profile profile;
  for (const auto& [name, sum] : nodes) {
    const Profile::Entry node{name, sum.op, sum.count / runs, sum.seconds / runs, sum.flops / runs};
    profile.nodes.push_back(node);
    Profile::Entry& op = ops[node.op];
    op = {"", node.op, op.count + node.count, op.seconds + node.seconds, op.flops + node.flops};
    profile.seconds += node.seconds;
    profile.flops += node.flops;
  }
  for (const auto& [name, op] : ops) profile.ops.push_back(op);
  for (auto* entries : {&profile.nodes, &profile.ops}) {
    std::stable_sort(entries->begin(), entries->end(),
                     [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  }
  return profile;
}

}  // namespace graph_transforms
