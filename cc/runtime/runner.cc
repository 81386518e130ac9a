#include "cc/runtime/runner.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <thread>

#include "absl/strings/match.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

struct Waiting {
  std::mutex mutex;
  std::vector<std::unique_ptr<Runner>> by_onednn[2];
};

// Never destroyed. A forked child starts afresh, since the runners and the lock are its parent's.
Waiting& WaitingRunners() {
  static Waiting* waiting = new Waiting;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { waiting = new Waiting; });
  return *waiting;
}

std::vector<std::string>& RunnerCommand() {
  static auto* command = new std::vector<std::string>;
  return *command;
}

std::vector<std::string> EnvironmentFor(bool onednn) {
  constexpr std::string_view kSwitch = "TF_ENABLE_ONEDNN_OPTS=";
  std::vector<std::string> variables = {absl::StrCat(kSwitch, onednn ? 1 : 0)};
  for (char** variable = environ; *variable; ++variable) {
    if (!absl::StartsWith(*variable, kSwitch)) variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> PointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns 0, or the number of the error.
int Spawn(pid_t& pid, int socket, std::vector<std::string> environment) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, kRunnerSocket);
  for (int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);

  // A terminal sends Ctrl-C to the runner too, but what follows is for its parent to decide.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  const std::vector<char*> command = PointersTo(RunnerCommand());
  const int error = posix_spawn(&pid, command[0], &files, &attributes, command.data(), PointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

Error CannotStart(std::string_view why) {
  return {absl::StatusCode::kUnavailable, absl::StrCat("cannot start a process to run the model in: ", why)};
}

}  // namespace

void SetRunnerCommand(std::vector<std::string> command) { RunnerCommand() = std::move(command); }

std::unique_ptr<Runner> Runner::Take(bool onednn) {
  Waiting& waiting = WaitingRunners();
  const std::lock_guard lock(waiting.mutex);
  for (auto& runners = waiting.by_onednn[onednn]; !runners.empty();) {
    std::unique_ptr<Runner> runner = std::move(runners.back());
    runners.pop_back();
    if (runner->channel().IsOpen()) return runner;
  }
  return std::make_unique<Runner>(onednn);
}

void Runner::GiveBack(std::unique_ptr<Runner> runner) {
  Waiting& waiting = WaitingRunners();
  const std::lock_guard lock(waiting.mutex);
  auto& runners = waiting.by_onednn[runner->onednn_];
  if (runners.size() < std::max(2u, std::thread::hardware_concurrency())) runners.push_back(std::move(runner));
}

void Runner::StartAhead() try {
  for (bool onednn : {false, true}) GiveBack(Take(onednn));
} catch (const Error&) {
  // The first session meets the same failure, and reports it.
}

Runner::Runner(bool onednn) : onednn_(onednn), parent_(getpid()) {
  if (RunnerCommand().empty()) throw CannotStart("this program has not called SetRunnerCommand");
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) throw CannotStart(std::strerror(errno));
  channel_ = std::make_unique<Channel>(sockets[0]);
  const int error = Spawn(pid_, sockets[1], EnvironmentFor(onednn));
  close(sockets[1]);
  if (error) throw CannotStart(std::strerror(error));
}

Runner::~Runner() {
  if (pid_ != 0 && parent_ == getpid()) CauseOfDeath();
}

std::string Runner::CauseOfDeath() {
  // A host that reaps its children itself may have let the number pass to another process.
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == 0) {
    kill(pid_, SIGKILL);
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  }
  pid_ = 0;
  if (!WIFSIGNALED(status)) return absl::StrCat("the process that ran it ended with code ", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "the process that ran it was killed, as happens when memory runs out";
  return absl::StrCat("TensorFlow crashed on it (", strsignal(WTERMSIG(status)), ")");
}

}  // namespace graph_transforms
