#include "cli/input.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace objwire::cli {
namespace {

using SharedFile = std::shared_ptr<const Descriptor>;

Result<void> expect_unchanged(const Descriptor& file, const struct stat& before, const std::string& path) {
  struct stat now{};
  if (fstat(file.get(), &now) == 0 && now.st_size == before.st_size && now.st_mtim.tv_sec == before.st_mtim.tv_sec &&
      now.st_mtim.tv_nsec == before.st_mtim.tv_nsec) {
    return {};
  }
  return fail(ErrorKind::system, "'{}' changed while it was being read", path);
}

Source stream_from(const SharedFile& file, const struct stat& before, const std::string& path, const Signal& stop) {
  const auto read_next = [file, before, path, &stop](MutableBytes to) -> Result<std::size_t> {
    while (true) {
      // A named pipe that has had no writer yet would otherwise read as empty.
      TRY(Deadline{.patience = std::chrono::years(1), .cancel = &stop}.wait_for(file->get(), POLLIN));
      const ssize_t count = read(file->get(), to.data(), to.size());
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      if (count < 0) return file_error("cannot read " + path);
      if (count == 0 && S_ISREG(before.st_mode)) TRY(expect_unchanged(*file, before, path));
      return static_cast<std::size_t>(count);
    }
  };
  return {.read_next = read_next};
}

}  // namespace

Result<Source> open_input(const std::string& path, const Signal& stop) {
  const SharedFile file = std::make_shared<Descriptor>(
      path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat before{};
  if (!*file || fstat(file->get(), &before) != 0) return file_error("cannot read " + path);
  if (S_ISDIR(before.st_mode))
    return fail(ErrorKind::invalid_argument, "'{}' is not a regular file, but a directory; add --recursive", path);
  // The files of /proc and /sys take no room on a disk, and their sizes say nothing.
  const bool made_up = before.st_blocks == 0 && static_cast<std::uint64_t>(before.st_size) <= 64 * kKiB;
  if (path == "-" || !S_ISREG(before.st_mode) || made_up) return stream_from(file, before, path, stop);
  const auto read = [file, before, path](std::uint64_t offset, MutableBytes to) -> Result<void> {
    auto done = read_at(file->get(), offset, to);
    TRY(expect_unchanged(*file, before, path));
    return done;
  };
  return Source{static_cast<std::uint64_t>(before.st_size), read};
}

}  // namespace objwire::cli
