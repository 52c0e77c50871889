#include "cli/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace objwire::cli {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  file_ = io::Fd(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  if (file_.get() >= 0) return;
  if (errno != ENOENT || access(std::filesystem::absolute(path_).parent_path().c_str(), W_OK) != 0)
    io::fail("cannot write " + path_);
}

// The file is written in place, and not replaced by a rename, since it may be mounted or held open by the caller.
void OutputFile::write(const std::string& text) {
  if (path_.empty()) return;
  if (file_.get() < 0) file_ = io::Fd(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) io::fail("cannot write " + path_);
  if (S_ISREG(status.st_mode)) {
    const auto size = static_cast<off_t>(text.size());
    const bool is_full = fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno == ENOSPC;
    if (is_full || ftruncate(file_.get(), size) != 0) io::fail("cannot write " + path_);
  }
  append(text);
}

void OutputFile::append(const std::string& text) {
  for (std::string_view rest = text; !path_.empty() && !rest.empty();) {
    const ssize_t written = ::write(file_.get(), rest.data(), rest.size());
    if (written < 0) io::fail("cannot write " + path_);
    rest.remove_prefix(written);
  }
}

}  // namespace objwire::cli
