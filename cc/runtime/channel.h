// Channel: sends values over the socket between this process and a runner (see runner.h). Both ends are the same build,
// so numbers are sent as raw bytes.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cc/tensor/tensor.h"

namespace graph_transforms {

// A wait fails with kAborted if the other end has gone, and with kDeadlineExceeded if it stays silent for too long.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  ~Channel();

  // With no limit, a wait may last for ever.
  void LimitWaits(std::optional<int> seconds) { seconds_ = seconds; }
  bool IsOpen() const;
  void WaitUntilClosed() const;

  template <typename... Values>
  void Send(const Values&... values) {
    (Put(values), ...);
    Flush();
  }
  template <typename Value>
  Value Receive() {
    Value value;
    Get(value);
    return value;
  }

 private:
  template <typename Plain>
  using IfPlain = std::enable_if_t<std::is_trivially_copyable_v<Plain>>;
  using NamedTensor = std::pair<std::string, Tensor>;

  template <typename Plain, typename = IfPlain<Plain>>
  void Put(const Plain& value) {
    Write({reinterpret_cast<const char*>(&value), sizeof value});
  }
  template <typename Item>
  void Put(const std::vector<Item>& items) {
    Put(items.size());
    for (const Item& item : items) Put(item);
  }
  void Put(const std::string& text);
  void Put(const NamedTensor& tensor);

  template <typename Plain, typename = IfPlain<Plain>>
  void Get(Plain& value) {
    Read(reinterpret_cast<char*>(&value), sizeof value);
  }
  template <typename Item>
  void Get(std::vector<Item>& items) {
    items.resize(Receive<size_t>());
    for (Item& item : items) Get(item);
  }
  void Get(std::string& text);
  void Get(std::vector<NamedTensor>& tensors);

  void Write(std::string_view bytes);
  void Flush();
  void Read(char* out, size_t size);
  // Returns how many bytes a call of send or recv moved. If it could move none, waits for `event` first.
  size_t Progress(ssize_t result, short event) const;

  const int socket_;
  std::optional<int> seconds_;
  std::string unsent_;
};

}  // namespace graph_transforms
