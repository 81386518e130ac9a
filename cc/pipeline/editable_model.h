// A model that stays in memory, to be edited, transformed, run and saved in any order. Python's Model is one.
// Whatever fails leaves it as it was. A node keeps its id for as long as it is in the graph.
#pragma once

#include <memory>
#include <optional>

#include "cc/edit/editor.h"
#include "cc/pipeline/history.h"
#include "cc/pipeline/loaded_model.h"
#include "cc/verify/loaded_graph.h"

namespace graph_transforms {

class EditableModel {
 public:
  // One of the two models that Connect joins, with its report and how it was loaded.
  struct Part {
    Model model;
    Report report;
    std::vector<Request> sources;
  };

  // Reads `in_graph`, or else `graph_def`. The weights are copied, as the files may change while it is open.
  EditableModel(Request request, const Blob& graph_def);
  // For `links`, see Connect.
  EditableModel(Part first, Part second, const std::map<std::string, std::string>& links);

  // For reading. It lasts until the next call of another method.
  Editor& editor();
  // `sets_weights` marks all edits since the last transform as meant to change the results; see History.
  void Edit(absl::FunctionRef<void(Editor&)> edit, bool sets_weights);
  // Marks the last call of Transform, or the edits since then, as meant to change the results.
  void AcceptChanges();
  // The tensors are of the editor's graph.
  void SetOutputs(const std::vector<std::pair<std::string, Output>>& outputs);
  // Applies `request.transforms`, and reports on those alone.
  Report Transform(const Request& request);

  // With no `outputs`, fetches the default signature's. State lasts between runs with the same inputs and outputs.
  Feeds Run(const Feeds& feeds, std::vector<std::string> outputs);
  // Verifies the changes so far, and returns a copy to connect to another model.
  Part ToPart(const Request& request) const;
  Report Save(const Request& request) const;
  Rope ToGraphDef() const;
  // A report whose `after` describes the model as it is now.
  Report Describe() const;

 private:
  Model& model() { return loaded_.model; }
  Graph& graph() const { return *loaded_.model.graph; }
  // Drops whatever points into the graph, or was worked out from it.
  void DropCaches();
  void DescribeResult(Report& report) const;

  std::vector<Request> sources_;  // How it, or each of its parts, was loaded.
  LoadedModel loaded_;
  History history_;
  // Where in the history the last call of Transform, or the edits since then, start.
  size_t latest_ = 0;
  bool editing_ = false;

  std::optional<Rewriter> rewriter_;
  std::optional<Editor> editor_;
  std::optional<LoadedGraph> session_;
  Ends session_ends_;
};

}  // namespace graph_transforms
