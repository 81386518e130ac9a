#include "cc/runtime/releases.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/globals.h"
#include "tsl/platform/logging.h"

namespace graph_transforms {
namespace {

void MuteAbseil(bool mute) {
  static absl::LogSeverityAtLeast level_to_restore;
  if (mute) level_to_restore = absl::MinLogLevel();
  absl::SetMinLogLevel(mute ? absl::LogSeverityAtLeast::kFatal : level_to_restore);
}

// Up to 2.20 TensorFlow has a logger of its own, whose level is read once from the environment.
void MuteOwnLogger([[maybe_unused]] bool mute) {
#if __has_include("tsl/platform/default/logging.h") || __has_include("xla/tsl/platform/default/logging.h")
  // Without any sink, the logger would keep its messages for the next one.
  static struct : tsl::TFLogSink {
    void Send(const tsl::TFLogEntry& entry) override {
      if (entry.log_severity() != absl::LogSeverity::kFatal) return;
      for (tsl::TFLogSink* sink : replaced) sink->Send(entry);
    }
    std::vector<tsl::TFLogSink*> replaced;
  } only_fatal;
  if (mute) {
    only_fatal.replaced = tsl::TFGetLogSinks();
    tsl::TFAddLogSink(&only_fatal);
    for (tsl::TFLogSink* sink : only_fatal.replaced) tsl::TFRemoveLogSink(sink);
  } else {
    for (tsl::TFLogSink* sink : only_fatal.replaced) tsl::TFAddLogSink(sink);
    tsl::TFRemoveLogSink(&only_fatal);
  }
#endif
}

// Up to 2.19 so has protobuf.
void MuteProtobuf([[maybe_unused]] bool mute) {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  static std::optional<google::protobuf::LogSilencer> silencer;
  silencer.reset();
  if (mute) silencer.emplace();
#endif
}

}  // namespace

void MuteLogs(bool mute) {
  MuteAbseil(mute);
  MuteOwnLogger(mute);
  MuteProtobuf(mute);
}

void* OpenKernelLibrary(const char* path) {
#if __has_include("tsl/platform/default/logging.h")
  // Up to 2.18 it holds a second copy of the logger, which MuteLogs does not reach.
  const int real_stderr = dup(STDERR_FILENO), null = open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (real_stderr >= 0) dup2(null, STDERR_FILENO);
  const absl::Cleanup restore = [&] {
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    close(null);
  };
#endif
  return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

}  // namespace graph_transforms
