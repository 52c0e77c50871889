#include "store/disk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace objwire::store {
namespace {

constexpr std::string_view kFormat = "objwire-a store 1\n";

Error other_format(const std::string& root) {
  return fail(ErrorKind::invalid_argument, "'{}' is not in store format 1, the only one that this version reads", root);
}

Result<void> check_empty(const std::string& root) {
  return for_each_name(root, [&](const std::string& name) -> Result<void> {
    if (name == "lost+found" || name == "FORMAT") return {};
    return fail(ErrorKind::invalid_argument, "'{}' holds other files and is not a store; use an empty directory", root);
  });
}

// Returns the FORMAT file, locked. An empty one is what a crash during creation leaves.
Result<Descriptor> claim(const std::string& root) {
  const std::string path = root + "/FORMAT";
  if (!exists(path)) TRY(check_empty(root));
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return file_error("cannot open " + path);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return fail(ErrorKind::busy, "another server is using '{}'", root);
  char text[64];
  const ssize_t count = read(file.get(), text, sizeof text);
  if (count < 0) return file_error("cannot read " + path);
  if (count == 0) {
    TRY(check_empty(root));
    TRY(write_all(file.get(), bytes_of(kFormat)));
  } else if (std::string_view(text, count) != kFormat) {
    return other_format(root);
  }
  return file;
}

}  // namespace

Result<void> expect_store(const std::string& root) {
  const Descriptor file(open((root + "/FORMAT").c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return os_error(ErrorKind::invalid_argument, fmt::format("cannot open a store in '{}'", root), errno);
  char text[64];
  const ssize_t count = read(file.get(), text, sizeof text);
  if (count < 0 || std::string_view(text, count) != kFormat) return other_format(root);
  return {};
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Result<Disk> Disk::open(const DirectoryConfig& config) {
  std::error_code error;
  // The directories that will gain an entry.
  std::vector<std::string> parents;
  for (auto path = std::filesystem::absolute(config.root, error); path.has_relative_path() && !exists(path);) {
    parents.push_back(path = path.parent_path());
  }
  std::filesystem::create_directories(config.root, error);
  if (error) return os_error(ErrorKind::invalid_argument, fmt::format("cannot use '{}'", config.root), error.value());
  Descriptor lock = TRY(claim(config.root));
  Disk disk(config, std::move(lock));
  TRY(disk.sync(disk.lock_.get()));
  // tmp/ itself stays, since a full disk might not let it be made again.
  const std::string scratch = config.root + "/tmp/";
  const auto discard = [&](const std::string& name) {
    const Scratch debris(scratch + name);
    return Result<void>();
  };
  TRY(for_each_name(scratch, discard));
  for (const std::string& path : {scratch, disk.buckets()}) {
    if (!exists(path)) TRY(create_directory(path));
  }
  TRY(disk.sync_directory(config.root));
  for (const std::string& parent : parents) TRY(disk.sync_directory(parent));
  return disk;
}

bool Disk::has_room_for(std::uint64_t bytes) const {
  struct statvfs status{};
  return fstatvfs(lock_.get(), &status) != 0 || status.f_bavail * status.f_frsize > bytes;
}

Result<void> Disk::sync(int fd) const {
  if (config_.sync && fsync(fd) != 0) return file_error("cannot sync");
  return {};
}

Result<void> Disk::sync_directory(const std::string& path) const {
  if (!config_.sync) return {};
  const Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory && errno == ENOENT) return {};
  if (!directory) return file_error("cannot open a directory");
  return sync(directory.get());
}

Result<bool> Disk::move(const std::string& from, const std::string& to) const {
  if (rename(from.c_str(), to.c_str()) != 0) {
    if (errno == ENOENT) return false;
    return file_error("cannot rename");
  }
  TRY(sync_change(to.starts_with(buckets()) ? to : from));
  return true;
}

Result<void> Disk::remove(const std::string& path) const {
  if (unlink(path.c_str()) != 0) return errno == ENOENT ? Result<void>() : file_error("cannot remove a file");
  return sync_change(path);
}

// The change is visible already, so a failure must not be reported as a full disk, which changes nothing.
Result<void> Disk::sync_change(const std::string& path) const {
  const auto synced = sync_directory(parent_of(path));
  if (!synced) return Error{ErrorKind::system, synced.error().message};
  return {};
}

Result<void> copy_bytes(int from, Range range, int to) {
  const auto end = static_cast<off_t>(range.offset + range.length);
  for (auto offset = static_cast<off_t>(range.offset); offset < end;) {
    ssize_t count = copy_file_range(from, &offset, to, nullptr, end - offset, 0);
    if (count < 0) count = sendfile(to, from, &offset, end - offset);
    if (count < 0) return file_error("cannot copy a part");
    if (count == 0) return fail(ErrorKind::system, "cannot copy a part: its file ends early");
  }
  return {};
}

Result<Descriptor> create_file(const std::string& path) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return file_error("cannot create a file");
  return file;
}

Result<void> create_directory(const std::string& path) {
  if (mkdir(path.c_str(), 0700) != 0) return file_error("cannot create a directory");
  return {};
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }
std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

Result<void> for_each_name(const std::string& path, const std::function<Result<void>(const std::string&)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) return errno == ENOENT ? Result<void>() : file_error("cannot list a directory");
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(directory.get());
    if (!entry) return errno == 0 ? Result<void>() : file_error("cannot list a directory");
    const std::string name = entry->d_name;
    if (name != "." && name != "..") TRY(visit(name));
  }
}

}  // namespace objwire::store
