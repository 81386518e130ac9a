#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "cc/io/files.h"
#include "cc/io/formats.h"
#include "cc/io/range_log.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

float AtShare(std::vector<float> values, float share) {
  const size_t index = std::min<size_t>(std::round(values.size() * share), values.size() - 1);
  std::nth_element(values.begin(), values.begin() + index, values.end());
  return values[index];
}

std::map<std::string, LoggedRanges> ReadLog(const Path& path) {
  const Blob contents = ReadFile(path);
  try {
    std::map<std::string, LoggedRanges> log = ParseRangeLog(TextOf(contents));
    if (!log.empty()) return log;
    throw Invalid(
        "it has no line with a range. Save the stderr of a session that runs the graph after "
        "insert_logging(op=RequantizationRange, show_name=true, message=\"__requant_min_max:\")");
  } catch (const Error& error) {
    throw error.Within(absl::StrCat("the log '", path.native(), "'"));
  }
}

void CheckLoggedNames(const Graph& graph, const std::map<std::string, LoggedRanges>& log) {
  std::vector<std::string_view> missing;
  for (const auto& [name, ranges] : log) {
    const Node* node = graph.Find(name);
    if (!node) missing.push_back(name);
    if (node && !node->Is("RequantizationRange"))
      throw Invalid("the logged node '", name, "' is a ", node->op(), ", not a RequantizationRange");
  }
  if (!missing.empty()) throw Invalid("the log is from another graph; this one lacks ", absl::StrJoin(missing, ", "));
}

void WarnOfNodesNotLogged(const std::map<std::string, LoggedRanges>& log, Rewriter& rw, Report& report) {
  std::vector<std::string_view> names;
  for (const Node& node : rw.graph()) {
    if (!node.Is("RequantizationRange") || log.count(std::string(node.name()))) continue;
    rw.Decline(node, "the log has no range for it");
    names.push_back(node.name());
  }
  if (names.empty()) return;
  report.warnings.push_back(absl::StrCat("the log may be cut short: ", names.size(),
                                         " of the ranges are not in it and stay measured on each run, such as '",
                                         names.front(), "'"));
}

void FreezeRequantizationRanges(TransformFuncContext& context, Rewriter& rw) {
  const std::map<std::string, LoggedRanges> log = ReadLog(context.File("min_max_log_file"));
  CheckLoggedNames(rw.graph(), log);
  WarnOfNodesNotLogged(log, rw, context.report());
  const float low_share = static_cast<float>(context.Float("min_percentile")) / 100;
  const float high_share = 1 - static_cast<float>(context.Float("max_percentile")) / 100;
  for (const auto& [name, ranges] : log) {
    Node& node = *rw.graph().Find(name);
    // TensorFlow's optimisers pass a constant through an IdentityN even where that is fed.
    if (node.fed()) {
      rw.Decline(node, "it is a listed input");
      continue;
    }
    Node& min = rw.AddConst(node, name + "/frozen_min", Tensor::Scalar(AtShare(ranges.mins, low_share)));
    Node& max = rw.AddConst(node, name + "/frozen_max", Tensor::Scalar(AtShare(ranges.maxes, high_share)));
    rw.Become(node, "IdentityN", {min, max}).SetTypes("T", {tensorflow::DT_FLOAT, tensorflow::DT_FLOAT});
    rw.Bypass(node);
  }
}

REGISTER_GRAPH_TRANSFORM("freeze_requantization_ranges", FreezeRequantizationRanges)
    .Help(
        "Replaces the RequantizationRange nodes of an eight-bit graph by constants, taken from the log of a run on "
        "real data.")
    .Takes(Parameter::File("min_max_log_file", "The stderr of a graph that went through insert_logging.").Required())
    .Takes(Parameter::Float("min_percentile", "The share of the lowest minima to ignore.")
               .Default("5")
               .AtLeast(0)
               .AtMost(100))
    .Takes(Parameter::Float("max_percentile", "The share of the highest maxima to ignore.")
               .Default("5")
               .AtLeast(0)
               .AtMost(100))
    .MakesNamesWith({"/frozen_m"})
    .Lossy()
    .FitsRangesToData();

}  // namespace
}  // namespace graph_transforms
