// Runner: a child process in which models run. TensorFlow decides on oneDNN once for each process, so only a new one
// can choose. A runner can also crash or be killed without harm, and leaves no threads here to break a fork.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "cc/runtime/channel.h"

namespace graph_transforms {

// The program that hosts the library says how to start a process that calls ServeSessions.
void SetRunnerCommand(std::vector<std::string> command);

// A runner's main function. It serves requests until the process that started it ends.
[[noreturn]] void ServeSessions();

// Where a runner finds its end of the channel.
inline constexpr int kRunnerSocket = 3;

class Runner {
 public:
  // A runner is slow to start, so idle ones are kept: Take reuses one if it can, and GiveBack returns it.
  static std::unique_ptr<Runner> Take(bool onednn);
  static void GiveBack(std::unique_ptr<Runner> runner);
  // Starts one runner with oneDNN and one without, so that they load while this process does other work.
  static void StartAhead();

  explicit Runner(bool onednn);
  // Kills the process.
  ~Runner();

  Channel& channel() { return *channel_; }
  // Once the channel has closed: why the process ended.
  std::string CauseOfDeath();

 private:
  const bool onednn_;
  const pid_t parent_;
  pid_t pid_ = 0;
  std::unique_ptr<Channel> channel_;
};

}  // namespace graph_transforms
