// A program that the suite starts, and ends.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/output_log.hpp"
#include "io/wait.hpp"

namespace objwire::io {

using Environment = std::map<std::string, std::string>;

/// Runs a shell command when it is destroyed, or when this process dies first, even by SIGKILL.
class DeathWatch {
 public:
  /// The command runs in the process group `group`, or with 0 in one of its own.
  DeathWatch(const std::string& command, pid_t group);
  ~DeathWatch();
  DeathWatch(const DeathWatch&) = delete;

 private:
  Fd lifeline_;
  pid_t pid_ = 0;
};

/// A shell command, in a process group of its own, so that Ctrl-C reaches the suite alone and it can clean up in order.
/// The group does not outlive this process.
class Process {
 public:
  /// `environment` is added to ours. With `talk`, standard input and output are pipes; other output goes to a log.
  Process(const std::string& command, const Environment& environment, bool talk, OutputSink sink = {});
  /// Asks the group to stop, and then kills it.
  ~Process();
  Process(const Process&) = delete;

  /// "exited with status 3" or "was killed by signal 11", once it has. Thread-safe.
  std::optional<std::string> ending() const;
  /// As a shell gives it, so 128 plus the number of a signal that killed it. Nothing while it runs.
  std::optional<int> exit_status() const;
  bool succeeded() const { return exit_status() == 0; }
  /// The end of its log, safe to show.
  std::string log_tail() { return log_->tail(); }
  /// Whether a process of the group has loaded a library whose file name starts with `name`.
  bool has_loaded(std::string_view name) const;
  void kill();
  pid_t group() const { return pid_; }

  void write_line(const std::string& line, Deadline deadline);
  /// Nothing at the end of its output. Throws TimedOut at the deadline, and Error for a line of over 1 MiB.
  std::optional<std::string> read_line(Deadline deadline);

 private:
  pid_t pid_ = 0;
  Fd input_;
  Fd output_;
  std::optional<OutputLog> log_;
  std::optional<DeathWatch> death_watch_;
  std::string pending_;
};

/// The id of every process that this one can see.
std::vector<pid_t> all_processes();

/// Quotes a word for the shell, if it needs that.
std::string shell_quote(std::string_view word);

/// The path of this program.
std::string own_path();

/// Null if it is unset or empty.
const char* variable(const char* name);

}  // namespace objwire::io
