#include "cli/trees.hpp"

#include <algorithm>
#include <filesystem>
#include <semaphore>

#include "base/text.hpp"
#include "base/workers.hpp"

namespace objwire::cli {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kFilesAtOnce = 4;

// Runs the copies, a few at a time, and adds up what they did.
class Copies {
 public:
  Copies(Copier& copier, const CopyOptions& options)
      : copier_(copier), options_(options), free_(options.parallel.value_or(kFilesAtOnce)) {}

  /// Waits for a free place. Every running copy has deadlines of its own.
  void start(const std::string& name, std::function<Result<Report>()> copy) {
    free_.acquire();
    workers_.run([this, name, copy = std::move(copy)] {
      count(name, copy());
      free_.release();
    });
  }

  void count(const std::string& name, const Result<Report>& result) {
    const std::lock_guard lock(mutex_);
    ++files_;
    if (!result) {
      ++failures_;
      if (!copier_.stopped())
        copier_.progress.print(fmt::format("objwire-a: {}: {}", printable(name), describe(result.error())));
      return;
    }
    total_.rdma_bytes += result->rdma_bytes;
    total_.http_bytes += result->http_bytes;
    if (result->rdma_bytes > 0) total_.rdma_route = result->rdma_route;
    if (result->http_bytes > 0) total_.fallback_reason = result->fallback_reason;
  }

  Result<void> finish(const char* verb) {
    workers_.finish();
    if (copier_.stopped()) return fail(ErrorKind::cancelled, "it was interrupted");
    if (failures_ > 0) return fail(ErrorKind::system, "{} of {} files were not copied", failures_, files_);
    if (!options_.quiet) copier_.progress.print(fmt::format("{} {} files: {}", verb, files_, summary(total_)));
    return {};
  }

 private:
  Copier& copier_;
  const CopyOptions& options_;
  std::counting_semaphore<> free_;
  std::mutex mutex_;
  std::uint64_t files_ = 0;
  std::uint64_t failures_ = 0;
  Report total_;
  Workers workers_;
};

// The key is the server's text, so it must not lead out of the directory, or to a file that another key also names.
Result<fs::path> path_for(const fs::path& directory, std::string_view relative) {
  const auto unsafe = [](std::string_view part) {
    return part.empty() || part == "." || part == ".." || part.find('\0') != part.npos;
  };
  if (std::ranges::any_of(split(relative, '/'), unsafe)) {
    return fail(ErrorKind::invalid_argument, "a key with an empty part, '.' or '..' cannot be a file's name");
  }
  return directory / relative;
}

Result<Report> get_file(Copier& copier, const fs::path& directory, const ObjectName& folder, const ObjectInfo& object) {
  if (!object.key.starts_with(folder.key))
    return fail(ErrorKind::protocol, "the server listed it under another prefix");
  std::string_view relative = std::string_view(object.key).substr(folder.key.size());
  // Consoles make an empty object whose key ends with a slash, to stand for a folder.
  const bool marker = object.size == 0 && object.key.ends_with('/');
  if (marker && relative.empty()) return Report{};
  if (marker) relative.remove_suffix(1);
  const fs::path path = TRY(path_for(directory, relative));
  std::error_code error;
  fs::create_directories(marker ? path : path.parent_path(), error);
  if (error) return os_error(ErrorKind::system, "cannot make its directory", error.value());
  return marker ? Report{} : copier.get({folder.bucket, object.key}, path);
}

// Calls `visit` for everything but directories. Links to files are followed, and links to directories are not entered.
Result<void> walk(const fs::path& directory, const Copier& copier,
                  const std::function<void(const fs::directory_entry&)>& visit) try {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory)) {
    if (copier.stopped()) break;
    std::error_code ignored;
    if (entry.is_symlink() || !entry.is_directory(ignored)) visit(entry);
  }
  return {};
} catch (const fs::filesystem_error& error) {
  return os_error(ErrorKind::system, "cannot read all of the directory " + directory.string(), error.code().value());
}

}  // namespace

Result<void> get_tree(Copier& copier, const CopyOptions& options, const ObjectName& folder) {
  Copies copies(copier, options);
  bool found = false;
  ListRequest request{folder.bucket, folder.key};
  do {
    const ListPage page = TRY(copier.list(request));
    for (const ObjectInfo& object : page.objects) copier.progress.add(0, object.size);
    for (const ObjectInfo& object : page.objects) {
      if (copier.stopped()) break;
      copies.start(object.key, [&, object] { return get_file(copier, options.file, folder, object); });
      found = true;
    }
    request.continuation = page.continuation;
  } while (!request.continuation.empty());
  if (!found && !copier.stopped())
    return fail(ErrorKind::system, "there is no object under s3://{}/{}", folder.bucket, folder.key);
  return copies.finish("got");
}

Result<void> put_tree(Copier& copier, const CopyOptions& options, const ObjectName& folder) {
  Copies copies(copier, options);
  std::error_code ignored;
  TRY(walk(options.file, copier, [&](const fs::directory_entry& entry) {
    if (entry.is_regular_file(ignored)) copier.progress.add(0, entry.file_size(ignored));
  }));
  TRY(walk(options.file, copier, [&](const fs::directory_entry& entry) {
    const std::string file = entry.path();
    if (!entry.is_regular_file(ignored)) return copies.count(file, fail(ErrorKind::system, "it is not a regular file"));
    const ObjectName name{folder.bucket, folder.key + entry.path().lexically_relative(options.file).string()};
    copies.start(file, [&copier, file, name] { return copier.put(file, name); });
  }));
  return copies.finish("put");
}

}  // namespace objwire::cli
