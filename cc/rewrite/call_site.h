// CallSite: a common view of the nodes that run library functions, which are calls, If, Case and While.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

class CallSite {
 public:
  enum Kind {
    kCall,      // Runs its one function.
    kBranches,  // Its first input chooses one of the functions.
    kLoop,      // Has a condition and a body. Each result of the body is the same argument of the next step.
  };
  // Where a loop's two functions are among functions().
  static constexpr int kCondition = 0, kBody = 1;

  // Nothing for any other node.
  static std::optional<CallSite> Of(Node& node);

  Node& node() const { return *node_; }
  Kind kind() const { return kind_; }
  bool is_loop() const { return kind_ == kLoop; }

  // All the functions take the same arguments, which are the node's inputs from this slot on.
  int first_argument() const { return kind_ == kBranches ? 1 : 0; }
  int argument_count() const { return node_->input_count() - first_argument(); }
  Output argument(int index) const { return node_->input(first_argument() + index); }
  // The attributes that list the types. A node whose op is the function itself has neither.
  std::string_view argument_types_key() const { return is_loop() ? "T" : "Tin"; }
  std::string_view result_types_key() const { return is_loop() ? "T" : "Tout"; }

  // As the node names them; the library may lack one. An If has its `then` branch first.
  std::vector<tensorflow::NameAttrList> functions() const;
  void SetFunction(int index, std::string_view name) const;
  // Which of the functions runs, when the first input of an If or Case has this value.
  int BranchTaken(int64_t choice) const;

  // Whether the functions are in the library, can be read and written back, and agree with the node about the types.
  bool IsWellFormed() const;
  // These two are for a site that is well formed.
  const Function& function(int index) const;
  int function_count() const { return functions().size(); }

 private:
  CallSite(Node& node, Kind kind, std::vector<std::string_view> keys)
      : node_(&node), kind_(kind), function_keys_(std::move(keys)) {}

  Node* node_;
  Kind kind_;
  std::vector<std::string_view> function_keys_;
};

bool IsBranchOrLoop(const Node& node);
// The site of an If, Case or While whose functions may be changed.
std::optional<CallSite> EditableSite(Node& node);

// Whether a changed copy of the function's body could be written back.
bool CanBeRewritten(const Function& function);

}  // namespace graph_transforms
