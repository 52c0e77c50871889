#include "io/wait.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

namespace objwire::io {
namespace {

constexpr Milliseconds longest_slice{100};

std::atomic<int> caught{0};
std::atomic<Deadline> time_limit{Deadline::max()};
thread_local int shields = 0;

// How long to wait before looking for a signal again.
Milliseconds slice(Deadline deadline) {
  if (shields == 0 && interrupted()) throw Interrupted();
  return std::clamp(std::chrono::ceil<Milliseconds>(deadline - Clock::now()), Milliseconds(0), longest_slice);
}

}  // namespace

void fail(const std::string& what) { throw Error(what + ": " + std::generic_category().message(errno)); }

void catch_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught = number; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaction(number, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

int caught_signal() { return caught; }
void interrupt_at(Deadline limit) { time_limit = limit; }
bool interrupted() { return caught != 0 || Clock::now() >= time_limit.load(); }

Shield::Shield() { ++shields; }
Shield::~Shield() { --shields; }

bool wait_for_fd(int fd, short events, Deadline deadline) {
  do {
    pollfd watched{fd, events, 0};
    if (poll(&watched, 1, static_cast<int>(slice(deadline).count())) > 0) return true;
  } while (Clock::now() < deadline);
  return false;
}

bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Deadline deadline,
                const std::function<bool()>& done) {
  while (!done()) {
    if (Clock::now() >= deadline) return false;
    changed.wait_for(lock, slice(deadline));
  }
  return true;
}

bool poll_until(Deadline deadline, const std::function<bool()>& done) {
  for (Milliseconds step{1}; !done(); step = std::min(step + Milliseconds(1), Milliseconds(20))) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::min(step, slice(deadline)));
  }
  return true;
}

void pause_for(Milliseconds duration) {
  for (const Deadline end = after(duration); Clock::now() < end;) std::this_thread::sleep_for(slice(end));
}

Fd::Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

Fd& Fd::operator=(Fd&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

std::pair<Fd, Fd> make_pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail("cannot make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace objwire::io
