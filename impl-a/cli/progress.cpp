#include "cli/progress.hpp"

#include <unistd.h>

namespace objwire::cli {
namespace {

constexpr Duration kProgressInterval{200};
constexpr std::uint64_t kBarWidth = 25;

}  // namespace

Progress::Progress(bool shown) : shown_(shown), terminal_(isatty(STDERR_FILENO) == 1) {}

void Progress::add(std::uint64_t done, std::uint64_t total) {
  const std::lock_guard lock(mutex_);
  done_ += done;
  total_ += total;
  if (!shown_ || done == 0 || done_ == total_) return;
  const bool known = done_ < total_;
  const std::uint64_t percent = known ? done_ / (total_ / 100 + 1) : 0;
  if (terminal_ ? drawn_ && Clock::now() < next_ : percent / 10 <= percent_ / 10) return;
  const std::string text = known ? fmt::format("{} of {} MiB ({}%)", done_ / kMiB, total_ / kMiB, percent)
                                 : fmt::format("{} MiB", done_ / kMiB);
  if (terminal_) {
    const std::string bar = fmt::format("[{:<{}}] ", std::string(percent * kBarWidth / 100, '#'), kBarWidth);
    fmt::print(stderr, "{}{}\033[K\r", known ? bar : "", text);
  } else {
    fmt::print(stderr, "{}\n", text);
  }
  next_ = Clock::now() + kProgressInterval;
  percent_ = percent;
  drawn_ = terminal_;
}

void Progress::print(const std::string& line) {
  const std::lock_guard lock(mutex_);
  std::fputs(fmt::format("{}{}\n", std::exchange(drawn_, false) ? "\033[K" : "", line).c_str(), stderr);
}

void Progress::clear() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(drawn_, false)) std::fputs("\033[K", stderr);
}

}  // namespace objwire::cli
