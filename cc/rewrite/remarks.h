// The notes, warnings and declined rewrites that a run collects for its user.
#pragma once

#include <string>
#include <vector>

namespace graph_transforms {

struct Remarks {
  struct Declined {
    std::string transform, node, reason;
  };

  std::vector<std::string> notes, warnings;
  std::vector<Declined> declined;  // Shown by --explain.
};

}  // namespace graph_transforms
