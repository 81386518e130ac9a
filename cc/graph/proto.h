// Serialises protobuf messages deterministically, and parses them with an Error on failure.
#pragma once

#include <string>
#include <string_view>

#include "cc/graph/wire.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/message_lite.h"

namespace graph_transforms {

// Serialises with map entries in key order, so that equal messages give equal bytes.
inline std::string Serialize(const google::protobuf::MessageLite& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&coded);
  }
  return bytes;
}

inline void ParseInto(google::protobuf::MessageLite& message, std::string_view bytes) {
  if (bytes.size() > wire::kLargestMessage || !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw Invalid("it holds a ", message.GetTypeName(), " that is damaged or nested too deeply");
  }
}

template <typename Message>
Message Parse(std::string_view bytes) {
  Message message;
  ParseInto(message, bytes);
  return message;
}

}  // namespace graph_transforms
