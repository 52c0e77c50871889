// The processes of a server that the suite starts: its command, its set-up command, and what they print.
#pragma once

#include <fstream>
#include <functional>
#include <memory>
#include <mutex>

#include "io/process.hpp"
#include "io/scratch_folder.hpp"
#include "lab/options.hpp"

namespace objwire::run {

/// Its members throw io::Error, with the end of what the command printed.
class LaunchedServer {
 public:
  using Redactor = std::function<std::string(const std::string&)>;

  /// It does not start the server yet.
  LaunchedServer(const Options& options, std::uint16_t port, const std::string& rdma_ip, io::Environment environment,
                 Redactor without_secrets);

  void start();
  void kill();
  /// Runs the command of --setup, if there is one, to its end.
  void set_up(io::Deadline deadline);

  /// How the command ended and what it last printed, once it has ended.
  std::optional<std::string> ending();
  /// The last lines that it printed, each on a new line.
  std::string log_tail();
  pid_t group() const { return process_->group(); }

 private:
  std::unique_ptr<io::Process> spawn(const std::string& command);
  void log(std::string_view text);

  const io::ScratchFolder folder_;
  const io::Environment environment_;
  const Redactor without_secrets_;
  std::string command_;
  std::string setup_command_;

  std::mutex log_mutex_;
  std::ofstream log_;
  std::uint64_t logged_ = 0;
  std::unique_ptr<io::Process> process_;
  std::unique_ptr<io::Process> setup_;  // Kept, since it may have left a helper running in its group.
};

}  // namespace objwire::run
