#include "cli/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"

namespace objwire::cli {
namespace {

// The descriptor of this process that a path stands for. Opening such a path afresh would lose the position in the
// file, and replacing the file would lose what the shell has put there.
std::optional<int> descriptor_named(const std::string& path, const struct stat* file) {
  if (path == "-") return STDOUT_FILENO;
  for (std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    const auto number = path.starts_with(folder) ? parse_number(path.substr(folder.size())) : std::nullopt;
    if (number && *number <= INT32_MAX) return static_cast<int>(*number);
  }
  for (int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat own{};
    if (file && fstat(stream, &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino) return stream;
  }
  return std::nullopt;
}

}  // namespace

Output::~Output() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

Result<void> Output::open(const std::string& path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (const auto own = descriptor_named(path, exists ? &old : nullptr)) {
    file_ = Descriptor(dup(*own));
  } else if (exists && !S_ISREG(old.st_mode)) {
    file_ = Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    std::error_code error;
    const std::filesystem::path real = exists ? std::filesystem::canonical(path, error) : std::filesystem::path(path);
    path_ = real;
    const std::string partial = real.parent_path() / (".objwire-" + to_hex(random_bytes(8)) + ".partial");
    file_ = Descriptor(
        ::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? old.st_mode & 0777 : 0666));
    if (file_) partial_ = partial;
  }
  if (!file_) return file_error("cannot write " + path);
  return {};
}

Result<void> Output::commit() {
  if (partial_.empty()) return {};
  if (fsync(file_.get()) != 0 || rename(partial_.c_str(), path_.c_str()) != 0)
    return file_error("cannot write " + path_);
  partial_.clear();
  return {};
}

}  // namespace objwire::cli
