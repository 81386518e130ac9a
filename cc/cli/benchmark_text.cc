#include "cc/cli/benchmark_text.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cc/cli/report_text.h"
#include "cc/cli/terminal.h"
#include "cc/runtime/wording.h"

namespace graph_transforms {
namespace {

using Benchmarks = std::vector<Benchmark>;

constexpr size_t kMostRows = 10;

std::string Milliseconds(double seconds) { return absl::StrFormat("%.3f ms", 1000 * seconds); }

std::string Share(double seconds, const Profile& profile) {
  return absl::StrFormat("%5.1f%%", profile.seconds > 0 ? 100 * seconds / profile.seconds : 0);
}

std::string Label(const Benchmarks& all, const Benchmark& one) { return absl::StrCat("model ", &one - all.data() + 1); }

std::string Row(std::string_view label, const Benchmarks& all, absl::FunctionRef<std::string(const Benchmark&)> cell) {
  std::string text = absl::StrFormat("%-32s", label);
  for (const Benchmark& one : all) absl::StrAppendFormat(&text, " %22s", cell(one));
  return Line(text);
}

std::string Heading(const Benchmarks& all, const Benchmark& one) {
  const auto input = [](std::string* out, const auto& feed) {
    absl::StrAppend(out, feed.first, " ", TypeName(feed.second.dtype()), ShapeString(feed.second.dims()));
  };
  return Line(Label(all, one), ": ", one.path) + Line("  inputs: ", absl::StrJoin(one.inputs, ", ", input)) +
         Line("  outputs: ", absl::StrJoin(one.outputs, ", "));
}

std::string Totals(const Benchmarks& all, bool show_flops) {
  std::string text =
      Row(all[0].onednn ? "CPU, oneDNN on" : "CPU, oneDNN off", all, [&](auto& one) { return Label(all, one); });
  text += Row("load", all, [](auto& one) { return Milliseconds(one.load_seconds); });
  text += Row("first run", all, [](auto& one) { return Milliseconds(one.first_run_seconds); });
  text += Row("timed runs", all, [](auto& one) { return absl::StrCat(one.run_seconds.size()); });
  text += Row("  fastest", all, [](auto& one) { return Milliseconds(one.Quantile(0)); });
  text += Row("  median", all, [](auto& one) { return Milliseconds(one.Quantile(0.5)); });
  text += Row("  90th percentile", all, [](auto& one) { return Milliseconds(one.Quantile(0.9)); });
  if (all.size() > 1) {
    text += Row("speed, by the median", all,
                [&](auto& one) { return absl::StrFormat("%.2fx", all[0].Quantile(0.5) / one.Quantile(0.5)); });
  }
  text += Row("peak memory, with TensorFlow", all, [](auto& one) { return HumanBytes(one.peak_bytes); });
  if (!show_flops) return text;
  text += Row("FLOPs", all, [](auto& one) { return DescribeCount(one.profile.flops); });
  return text +
         Row("FLOPs per second", all, [](auto& one) { return DescribeCount(one.profile.flops / one.Quantile(0.5)); });
}

// The op types that are among the slowest of any model.
std::string OpRows(const Benchmarks& all) {
  std::vector<std::string> ops;
  for (const Benchmark& one : all) {
    for (const Profile::Entry& entry : absl::MakeSpan(one.profile.ops).subspan(0, kMostRows)) {
      if (!std::count(ops.begin(), ops.end(), entry.op)) ops.push_back(entry.op);
    }
  }
  std::string text = Row("time by op type", all, [&](auto& one) { return Label(all, one); });
  for (const std::string& op : ops) {
    text += Row("  " + op, all, [&](const Benchmark& one) -> std::string {
      for (const Profile::Entry& entry : one.profile.ops) {
        if (entry.op == op) return absl::StrCat(Milliseconds(entry.seconds), " ", Share(entry.seconds, one.profile));
      }
      return "-";
    });
  }
  return text;
}

std::string NodeRows(const Benchmarks& all, const Benchmark& one, bool show_flops) {
  std::string text = Line("slowest nodes of ", Label(all, one));
  for (const Profile::Entry& node : absl::MakeSpan(one.profile.nodes).subspan(0, kMostRows)) {
    const std::string flops = show_flops ? absl::StrFormat(" %9s FLOPs", DescribeCount(node.flops)) : "";
    text += Line(absl::StrFormat("%14s %s%s  %s (%s)", Milliseconds(node.seconds), Share(node.seconds, one.profile),
                                 flops, node.name, node.op));
  }
  return text;
}

}  // namespace

std::string BenchmarkText(const Benchmarks& benchmarks, bool show_flops) {
  std::string text;
  for (const Benchmark& one : benchmarks) text += Heading(benchmarks, one);
  absl::StrAppend(&text, "\n", Totals(benchmarks, show_flops), "\n", OpRows(benchmarks));
  for (const Benchmark& one : benchmarks) absl::StrAppend(&text, "\n", NodeRows(benchmarks, one, show_flops));
  return text;
}

}  // namespace graph_transforms
