// Measures how far one output is from another, and sets the default tolerances. See docs/verification.md.
#pragma once

#include <vector>

#include "cc/graph/graph.h"
#include "cc/verify/verification.h"

namespace graph_transforms {

// How exactly a graph can be expected to repeat another's results, from most to least.
enum class Precision {
  kDouble,
  kFloat,
  kNarrow,  // It computes in 16 bits or fewer somewhere.
  kLossy,   // A transform has traded accuracy for size or speed.
};

// That of the narrowest float type in the graph or its functions.
Precision PrecisionOf(const Graph& graph);
double DefaultTolerance(Precision precision);

// How far `found` is from `expected`. For floats it is the largest difference of any element, relative to the largest
// expected value; a few huge values do not set the scale for the rest. For other types it is the share of elements that
// differ. It is infinite if types, shapes, or non-finite values differ.
double Difference(const Tensor& expected, const Tensor& found, Precision precision);

// Concatenates each list into one tensor, so that all share one scale. Does nothing unless they hold floats and the two
// lists match in type and shape.
void JoinAlike(std::vector<Tensor>& expected, std::vector<Tensor>& found);

// Counts the rows whose largest score is in the same place, in tensors that have one row of floats for each sample.
Agreement TopClassAgreement(const std::vector<Tensor>& expected, const std::vector<Tensor>& found);

// Whether Difference counts the elements of this type, as opposed to measuring them.
bool IsDiscrete(DataType dtype);
// Whether there is a value to compare: an element that is not an infinity or a NaN.
bool HasFiniteValue(const Tensor& tensor);
bool HasNan(const Tensor& tensor);

}  // namespace graph_transforms
