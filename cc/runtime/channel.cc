#include "cc/runtime/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cc/runtime/interrupt.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

constexpr size_t kBytesPerSend = 128 << 10;
constexpr int kPollsPerSecond = 10;

}  // namespace

Channel::~Channel() { close(socket_); }

bool Channel::IsOpen() const {
  pollfd closed{socket_, POLLRDHUP, 0};
  return poll(&closed, 1, 0) <= 0;
}

void Channel::WaitUntilClosed() const {
  pollfd closed{socket_, POLLRDHUP, 0};
  while (poll(&closed, 1, -1) <= 0) continue;
}

void Channel::Put(const std::string& text) {
  Put(text.size());
  Write(text);
}

void Channel::Get(std::string& text) {
  text.resize(Receive<size_t>());
  Read(text.data(), text.size());
}

void Channel::Put(const NamedTensor& named) {
  const auto& [name, tensor] = named;
  Put(name);
  Put(tensor.dtype());
  Put(std::vector<int64_t>(tensor.dims().begin(), tensor.dims().end()));
  if (tensor.dtype() == tensorflow::DT_STRING)
    return Put(std::vector(tensor.strings().begin(), tensor.strings().end()));
  Put(tensor.bytes().size());
  tensor.bytes().ForEachBlock([&](size_t, std::string_view block) { Write(block); });
}

void Channel::Get(std::vector<NamedTensor>& tensors) {
  for (size_t left = Receive<size_t>(); left > 0; --left) {
    const auto name = Receive<std::string>();
    const auto dtype = Receive<DataType>();
    const auto sizes = Receive<std::vector<int64_t>>();
    const Dims dims(sizes.begin(), sizes.end());
    if (dtype == tensorflow::DT_STRING) {
      tensors.emplace_back(name, Tensor(dims, Receive<std::vector<std::string>>()));
      continue;
    }
    // Aligned, so that kernels can read it in place.
    static constexpr std::align_val_t kAlignment{EIGEN_MAX_ALIGN_BYTES};
    const auto size = Receive<size_t>();
    const std::shared_ptr<char> bytes(static_cast<char*>(operator new(size, kAlignment)),
                                      [](char* memory) { operator delete(memory, kAlignment); });
    PreferHugePages(bytes.get(), size);
    Read(bytes.get(), size);
    tensors.emplace_back(name, Tensor(dtype, dims, Blob::View({bytes.get(), size}, bytes)));
  }
}

void Channel::Write(std::string_view bytes) {
  unsent_ += bytes;
  if (unsent_.size() >= kBytesPerSend) Flush();
}

void Channel::Flush() {
  for (std::string_view left = unsent_; !left.empty();) {
    left.remove_prefix(Progress(send(socket_, left.data(), left.size(), MSG_DONTWAIT | MSG_NOSIGNAL), POLLOUT));
  }
  unsent_.clear();
}

void Channel::Read(char* out, size_t size) {
  for (size_t done = 0; done < size;) done += Progress(recv(socket_, out + done, size - done, MSG_DONTWAIT), POLLIN);
}

size_t Channel::Progress(ssize_t result, short event) const {
  if (result > 0) return result;
  if (result == 0 || errno != EAGAIN) throw Error(absl::StatusCode::kAborted, "the other process has ended");
  // Counting polls, unlike reading a clock, leaves out the time for which the job was suspended.
  pollfd ready{socket_, event, 0};
  for (int polls = 0, events; (events = poll(&ready, 1, seconds_ ? 1000 / kPollsPerSecond : -1)) <= 0;) {
    check_for_interrupt();
    if (events == 0 && ++polls > *seconds_ * kPollsPerSecond) {
      throw Error(absl::StatusCode::kDeadlineExceeded, absl::StrCat("it did not finish within ", *seconds_, " s"));
    }
  }
  return 0;
}

}  // namespace graph_transforms
