#include "common/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <mutex>

namespace objwire::cuobject {
namespace {

std::atomic<std::ostream*> chosen_stream{nullptr};
std::atomic<unsigned> chosen_flags{CUOBJ_LOG_PATH_ERROR};
std::mutex writing;

}  // namespace

Log::Log(const char* library) : library_(library), stream_(chosen_stream) {
  if (stream_ == nullptr) stream_ = &std::cerr;
}

void Log::set_stream(std::ostream* stream) { chosen_stream = stream; }

void Log::set_flags(unsigned flags) { chosen_flags = flags; }

bool Log::wants(unsigned flag) { return (chosen_flags & flag) != 0; }

void Log::write(unsigned flag, std::string_view call, std::string_view message) const {
  if (!wants(flag)) return;
  const std::lock_guard lock(writing);
  *stream_ << library_ << " (objwire): " << call << ": " << message << std::endl;
}

void Log::announce() const {
  const char* const path = ::secure_getenv("OBJWIRE_LIBRARY_LOG");
  if (path == nullptr) return;
  const std::string line = std::string(library_) + '\n';
  const int file = ::open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = ::write(file, line.data(), line.size());
  ::close(file);
}

}  // namespace objwire::cuobject
