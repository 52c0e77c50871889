// Deadlines, and Ctrl-C. Every wait in the program goes through here, so each one ends on either.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace objwire::io {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Milliseconds = std::chrono::milliseconds;

inline Deadline after(Milliseconds duration) { return Clock::now() + duration; }

/// A failure of the system or of a peer, with a message for the user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct TimedOut : Error {
  using Error::Error;
};
/// Thrown by any wait after SIGINT, SIGTERM or SIGHUP, or after the time that interrupt_at() set.
struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Throws an Error of `what` and errno's text.
[[noreturn]] void fail(const std::string& what);

/// Turns those signals into Interrupted, and ignores SIGPIPE.
void catch_signals();
/// The signal that was caught, or 0.
int caught_signal();
/// From this time on, waits end as they do after a signal.
void interrupt_at(Deadline limit);
/// Whether a signal was caught, or that time has come.
bool interrupted();

/// While one exists, this thread's waits go on despite a signal, so that it can clean up.
class Shield {
 public:
  Shield();
  ~Shield();
  Shield(const Shield&) = delete;
  Shield& operator=(const Shield&) = delete;
};

/// These return false at the deadline.
bool wait_for_fd(int fd, short events, Deadline deadline);
bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Deadline deadline,
                const std::function<bool()>& done);
/// Polls a condition for which there is no event to wait on.
bool poll_until(Deadline deadline, const std::function<bool()>& done);

void pause_for(Milliseconds duration);

/// Owns a file descriptor.
class Fd {
 public:
  explicit Fd(int fd = -1) : fd_(fd) {}
  Fd(Fd&& other) noexcept;
  Fd& operator=(Fd&& other) noexcept;
  ~Fd();
  int get() const { return fd_; }

 private:
  int fd_;
};

/// The end to read and the end to write. Neither is passed on to a program that this one starts.
std::pair<Fd, Fd> make_pipe();

}  // namespace objwire::io
