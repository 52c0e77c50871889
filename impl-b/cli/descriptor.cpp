#include "cli/descriptor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <system_error>

#include "base/failure.hpp"
#include "cli/interrupt.hpp"

namespace b {

Descriptor::Descriptor(int number, const std::string& name) : number_(number), name_(name) {
  check(number >= 0, "open");
}

Descriptor::~Descriptor() { close(number_); }

void Descriptor::check(bool ok, const char* action) const {
  const int error = errno;
  if (!ok) throw std::system_error(error, std::generic_category(), fmt::format("cannot {} {}", action, name_));
}

struct stat Descriptor::status() const {
  struct stat found{};
  check(fstat(number_, &found) == 0, "examine");
  return found;
}

bool Descriptor::is_same_file(int other) const {
  struct stat theirs{};
  const struct stat ours = status();
  return fstat(other, &theirs) == 0 && theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

void Descriptor::wait_for(short event) const {
  pollfd wanted{number_, event, 0};
  const Deadline deadline{.cancelled = &interrupted()};
  while (poll(&wanted, 1, static_cast<int>(Deadline::tick.count())) <= 0) deadline.check();
  deadline.check();
}

size_t Descriptor::fill(std::span<char> into) const {
  size_t done = 0;
  while (done < into.size()) {
    wait_for(POLLIN);
    const ssize_t count = read(number_, &into[done], into.size() - done);
    if (count == 0) break;
    check(count > 0 || errno == EINTR || errno == EAGAIN, "read");
    if (count > 0) done += count;
  }
  return done;
}

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    wait_for(POLLOUT);
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR || errno == EAGAIN, "write");
    if (count > 0) bytes.remove_prefix(count);
  }
}

}  // namespace b
