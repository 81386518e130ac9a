// Models run in child processes, called runners. TensorFlow decides on oneDNN once, as a process loads it, so only a
// new process can choose. A runner can also be killed, may crash, and leaves no threads here to break a fork.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "cc/runtime/channel.h"

namespace graph_transforms {

// The program that hosts the library says how to start a process that calls ServeSessions.
void SetRunnerCommand(std::vector<std::string> command);

// The whole life of a runner. It ends with the process that started it.
[[noreturn]] void ServeSessions();

// Where a runner finds its end of the channel.
inline constexpr int kRunnerSocket = 3;

class Runner {
 public:
  // A runner takes a quarter of a second to start, so one that is done waits for the next session.
  static std::unique_ptr<Runner> Take(bool onednn);
  static void GiveBack(std::unique_ptr<Runner> runner);
  // Has one of each kind start now, while this process does other work.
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
