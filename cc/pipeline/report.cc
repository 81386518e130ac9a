#include "cc/pipeline/report.h"

#include "cc/inspect/json.h"

namespace graph_transforms {
namespace {

Json::Value Describe(const Stats& stats) {
  return JsonObject({{"nodes", stats.nodes}, {"bytes", stats.bytes}, {"ops", JsonMap(stats.ops)}});
}

Json::Value Describe(const Verification& check) {
  std::map<std::string, double> agreement;
  for (const auto& [output, counts] : check.agreement) agreement[output] = 1.0 * counts.same / counts.samples;
  return JsonObject({{"status", check.why_not_verified ? "not_verified" : "passed"},
                     {"reason", OrNull(check.why_not_verified)},
                     {"tolerance", check.tolerance},
                     {"errors", JsonMap(check.errors)},
                     {"top_class_agreement", JsonMap(agreement)}});
}

}  // namespace

std::string ToJson(const Report& report) {
  const auto step = [](const Report::Step& s) {
    return JsonObject({{"name", s.name},
                       {"seconds", s.seconds},
                       {"edits", s.edits},
                       {"error", OrNull(s.error)},
                       {"rules", JsonMap(s.rules)}});
  };
  const auto declined = [](const Report::Declined& d) {
    return JsonObject({{"transform", d.transform}, {"node", d.node}, {"reason", d.reason}});
  };
  const auto masked = [](const MaskedLayer& m) {
    return JsonObject({{"name", m.name}, {"values", m.values}, {"zeros", m.zeros}});
  };
  const auto weight = [](const Weight& w) {
    return JsonObject(
        {{"name", w.name}, {"dtype", TypeName(w.dtype)}, {"shape", JsonList(w.shape)}, {"bytes", w.bytes}});
  };
  return JsonText(JsonObject({{"in_graph", report.in_graph},
                              {"out_graph", report.out_graph},
                              {"input_format", report.input_format},
                              {"output_format", report.output_format},
                              {"inputs", JsonList(report.inputs)},
                              {"outputs", JsonList(report.outputs)},
                              {"initializers", JsonList(report.initializers)},
                              {"before", Describe(report.before)},
                              {"after", Describe(report.after)},
                              {"largest_weights", JsonList(report.largest_weights, weight)},
                              {"steps", JsonList(report.steps, step)},
                              {"declined", JsonList(report.declined, declined)},
                              {"notes", JsonList(report.notes)},
                              {"warnings", JsonList(report.warnings)},
                              {"masked", JsonList(report.masked, masked)},
                              {"verification", report.verification ? Describe(*report.verification) : Json::Value()},
                              {"seconds", report.seconds}}));
}

}  // namespace graph_transforms
