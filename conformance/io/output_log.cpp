#include "io/output_log.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "wire/text.hpp"

namespace objwire::io {
namespace {

constexpr std::size_t tail_size = 600;
constexpr std::size_t pipe_capacity = 64 << 10;

}  // namespace

OutputLog::OutputLog(Fd pipe, OutputSink sink) : pipe_(std::move(pipe)), sink_(std::move(sink)) {
  fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
  reader_ = std::jthread([this](const std::stop_token& stop) {
    const Shield until_destroyed;
    while (!stop.stop_requested() && drain()) wait_for_fd(pipe_.get(), POLLIN, after(Milliseconds(100)));
  });
}

OutputLog::~OutputLog() {
  reader_.request_stop();
  reader_.join();
  drain();
  if (sink_ && !unfinished_line_.empty()) sink_(unfinished_line_);
}

bool OutputLog::drain() {
  const std::lock_guard lock(mutex_);
  std::string text(pipe_capacity, '\0');
  const ssize_t count = read(pipe_.get(), text.data(), text.size());
  if (count <= 0) return count < 0;
  text.resize(count);
  tail_ += text;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_size));
  if (!sink_) return true;

  unfinished_line_ += text;
  const std::size_t last_break = unfinished_line_.rfind('\n');
  std::size_t ready = last_break == std::string::npos ? 0 : last_break + 1;
  if (unfinished_line_.size() - ready > pipe_capacity) ready = unfinished_line_.size();
  sink_(std::string_view(unfinished_line_).substr(0, ready));
  unfinished_line_.erase(0, ready);
  return true;
}

std::string OutputLog::tail() {
  drain();
  const std::lock_guard lock(mutex_);
  std::string shown;
  for (const std::string_view line : wire::split(wire::trim(tail_), '\n')) {
    if (!line.empty()) shown += "\n    | " + wire::printable(line, tail_size);
  }
  return shown;
}

}  // namespace objwire::io
