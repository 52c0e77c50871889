#include "callers/device_mirror.hpp"

#include <fmt/core.h>

#include "wire/text.hpp"

namespace objwire::run {

DeviceMirror::~DeviceMirror() {
  for (const std::string_view span : allocated_) command("release", span.data(), span.size());
}

void DeviceMirror::command(const char* action, const char* data, std::uint64_t size) {
  if (size == 0) return;
  adapter::CommandT command;
  command.device = std::make_unique<adapter::DeviceT>();
  command.device->action = action;
  command.device->buffer = std::make_unique<adapter::BufferT>();
  command.device->buffer->offset = data - adapter_.memory().data();
  command.device->buffer->length = size;
  std::string why;
  try {
    const adapter::AnswerT answer = adapter_.await(adapter_.send(std::move(command)), adapter_.patience());
    if (*answer.outcome == adapter::Outcome::completed) return;
    why = fmt::format("{} ({})", EnumNameOutcome(*answer.outcome), wire::printable(answer.message));
  } catch (const std::exception& error) {
    why = error.what();
  }
  if (!failure_) failure_ = fmt::format("the adapter's {} of {} bytes of device memory: {}", action, size, why);
}

void DeviceMirror::allocate(const char* data, std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  command("allocate", data, size);
  if (failure_) throw io::Error(*failure_);
  allocated_.emplace_back(data, size);
}

trace::Content DeviceMirror::read(const char* data, std::uint64_t size, const std::vector<trace::Content>& likely) {
  const std::lock_guard lock(mutex_);
  command("copy_out", data, size);
  return trace::Content::capture({data, size}, likely);
}

void DeviceMirror::write(char* data, const trace::Content& content) {
  const std::lock_guard lock(mutex_);
  content.copy_to(data);
  command("copy_in", data, content.size());
}

void DeviceMirror::check() {
  const std::lock_guard lock(mutex_);
  if (failure_) throw io::Error(*failure_);
}

}  // namespace objwire::run
