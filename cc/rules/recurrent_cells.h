// Recognises the parts of a recurrent layer in a While.
#pragma once

#include <optional>

#include "cc/rewrite/loop.h"

namespace graph_transforms {

// The outer tensor of which an inner one is row t in step t, in a loop that has one step for each row.
std::optional<Output> SequenceOf(Rewriter& rw, const Loop& loop, Output item);

// A list that starts empty and gets an item in each step. After the loop it is only stacked.
struct FilledList {
  Output item, index;  // Inner.
  Node* start;         // The TensorListReserve.
  std::vector<Node*> stacks;
};
std::optional<FilledList> ListFilledBy(const Loop& loop, int variable);

// Whether an outer tensor, or a Const, is the same number as a size that Shapes::Symbolic gave.
bool IsSize(Rewriter& rw, Output number, int64_t size);
bool IsZeros(Output tensor);

// Working on all steps at once takes memory that a loop does not. Unknown sizes count as 1.
bool IsTooLargeToHold(Dims dims);

// x @ kernel + h @ recurrent_kernel + bias, split in four. All of these are inner.
struct LstmGates {
  Output x, kernel, h, recurrent_kernel;
  std::optional<Output> bias;
};
std::optional<LstmGates> MatchLstmGates(Node& split);

// Whether the loop is an LSTM or a GRU in the form that tf2onnx turns into one op, which is several times as fast as
// any loop. It goes by the ops of the cell, by the weights being arguments, and by the list of outputs.
bool ConvertersFuse(const Loop& loop);

}  // namespace graph_transforms
