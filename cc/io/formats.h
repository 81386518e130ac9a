// Telling what a file holds from its contents, since names and extensions cannot be relied on.
#pragma once

#include <string_view>

#include "cc/tensor/blob.h"

namespace graph_transforms {

enum class Message { kGraphDef, kMetaGraphDef, kSavedModel };

struct Decoded {
  Message message;
  bool was_text;
  Blob binary;
};

// Gives the binary encoding of a model file. For any other file, the Error says what it is and what is accepted.
Decoded DecodeModelFile(const Blob& contents);

// Refuses the small text file that Git LFS leaves in place of one that has not been fetched.
void RefuseLfsPointer(const Blob& contents);

// The contents of a UTF-8 text file, without a byte-order mark. Refuses UTF-16.
std::string_view TextOf(const Blob& contents);

}  // namespace graph_transforms
