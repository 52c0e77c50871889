#include "cli/input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/failure.hpp"

namespace b {

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
Input::Input(const std::string& path)
    : file_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
            path == "-" ? "standard input" : path),
      opened_(file_.status()) {
  if (S_ISREG(opened_.st_mode)) {
    start_ = lseek(file_.number(), 0, SEEK_CUR);
    stated_size_ = std::max<off_t>(opened_.st_size - start_, 0);
  } else if (path != "-") {
    throw Failure(path + " is not a regular file; give - to read standard input");
  }
}

std::span<char> Input::read(std::span<char> into, bool last) {
  const size_t count = file_.fill(into);
  if (S_ISREG(opened_.st_mode)) {
    given_ += count;
    crc_.update({into.data(), count});
    if (last || count < into.size()) check_contents();
    check_status();
  }
  return into.first(count);
}

void Input::check_status() const {
  const struct stat now = file_.status();
  const bool same_time = now.st_mtim.tv_sec == opened_.st_mtim.tv_sec && now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec;
  if (!same_time || now.st_size != opened_.st_size) throw_changed();
}

/// Reads the file again. Its time stamp misses a write through a mapping, or within one tick of the clock.
void Input::check_contents() {
  file_.check(lseek(file_.number(), start_, SEEK_SET) == start_, "read again");
  std::vector<char> buffer(1 << 20);
  Digest crc("crc32c");
  uint64_t total = 0;
  for (size_t count = 0; total <= given_ && (count = file_.fill(buffer)) > 0; total += count)
    crc.update({buffer.data(), count});
  if (total != given_ || crc.finish() != crc_.finish()) throw_changed();
}

void Input::throw_changed() const { throw Failure(file_.name() + " changed while it was read, so nothing was stored"); }

}  // namespace b
