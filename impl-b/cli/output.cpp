#include "cli/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <climits>

#include "base/digest.hpp"
#include "base/text.hpp"

namespace b {
namespace {

namespace fs = std::filesystem;

/// The descriptor of this process that a path leads to. Opening the path anew would lose its offset and O_APPEND.
std::optional<int> descriptor_named(fs::path path) {
  if (path == "-") return STDOUT_FILENO;
  std::error_code ignored;
  for (int links = 0; links < 40; ++links) {
    const auto number = parse_number(path.filename().string());
    if (number && *number <= INT_MAX && fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
      return static_cast<int>(*number);
    if (!fs::is_symlink(path, ignored)) break;
    path = path.parent_path() / fs::read_symlink(path);
  }
  return std::nullopt;
}

}  // namespace

Output::Output(const std::string& path) {
  if (const auto given = descriptor_named(path)) {
    file_.emplace(dup(*given), path == "-" ? "standard output" : path);
  } else if (fs::exists(path) && !fs::is_regular_file(path)) {
    file_.emplace(open(path.c_str(), O_WRONLY | O_CLOEXEC), path);
  } else {
    target_ = fs::weakly_canonical(fs::absolute(path));
    partial_ = target_.parent_path() / (".objwire-b-" + random_name());
    struct stat old{};
    const bool replaces = stat(target_.c_str(), &old) == 0;
    file_.emplace(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666), path);
    if (replaces) fchmod(file_->number(), old.st_mode & 0777);  // Some file systems have no modes.
  }
}

Output::~Output() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

void Output::commit() {
  if (partial_.empty()) return;
  file_->check(fsync(file_->number()) == 0, "write");
  fs::rename(partial_, target_);
  partial_.clear();
}

}  // namespace b
