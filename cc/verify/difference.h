#pragma once

#include "cc/tensor/tensor.h"

namespace graph_transforms {

// How far `found` is from `expected`. For floats it is the largest difference over the largest expected magnitude;
// for other types, the share of elements that differ. It is infinite if types, shapes, or non-finite values differ.
double Difference(const Tensor& expected, const Tensor& found);

// Whether there is a value to compare: an element that is not an infinity or a NaN.
bool HasFiniteValue(const Tensor& tensor);
bool HasNan(const Tensor& tensor);

}  // namespace graph_transforms
