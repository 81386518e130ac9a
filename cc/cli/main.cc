// The entry point of each program, which the build names in PROGRAM.
#include <fcntl.h>
#include <unistd.h>

#include "cc/cli/programs.h"
#include "cc/runtime/runner.h"

namespace {

constexpr char kRunnerFlag[] = "--serve_sessions";

int real_stderr = -1;

// TensorFlow's library logs from its static initialisers, and no setting stops it. Only .preinit_array runs earlier.
void MuteStderr() {
  real_stderr = dup(STDERR_FILENO);
  const int null = open("/dev/null", O_WRONLY);
  dup2(null, STDERR_FILENO);
  close(null);
}

[[gnu::used, gnu::section(".preinit_array")]] void (*const mute_stderr)() = MuteStderr;

}  // namespace

int main(int argc, char** argv) {
  dup2(real_stderr, STDERR_FILENO);
  close(real_stderr);
  if (argc == 2 && argv[1] == std::string(kRunnerFlag)) graph_transforms::ServeSessions();
  graph_transforms::SetRunnerCommand({"/proc/self/exe", kRunnerFlag});
  // The output is complete by now, and TensorFlow's static destructors are slow.
  _exit(graph_transforms::PROGRAM({argv + 1, argv + argc}));
}
