#pragma once

#include "absl/time/clock.h"

namespace graph_transforms {

inline double SecondsSince(absl::Time start) { return absl::ToDoubleSeconds(absl::Now() - start); }

}  // namespace graph_transforms
