// Copies files to objects and back, for one run of `get` or `put`.
#pragma once

#include <list>
#include <thread>

#include "cli/commands.hpp"
#include "cli/progress.hpp"

namespace objwire::cli {

/// A signal cancels its calls. Safe to use from many threads.
class Copier {
 public:
  /// Call it before any thread starts.
  static Result<std::unique_ptr<Copier>> create(const CopyOptions& options);
  explicit Copier(const CopyOptions& options) : progress(!options.quiet), options_(options) {}

  Progress progress;

  /// With --recursive, the caller has added the size to the progress already.
  Result<Report> get(const ObjectName& name, const std::string& file);
  Result<Report> put(const std::string& file, const ObjectName& name);
  Result<ListPage> list(const ListRequest& request);
  bool stopped() const { return stop_.raised(); }

 private:
  Result<Report> run(const std::function<Result<Call>(CallOptions)>& start);
  void watch(const std::stop_token& ended);

  const CopyOptions& options_;
  Headers headers_;
  std::optional<Range> range_;
  Signal stop_;
  std::mutex mutex_;
  std::list<Call> calls_;
  std::optional<Client> client_;
  std::jthread watcher_;
};

/// For a person: how many bytes went by which path.
std::string summary(const Report& report);

}  // namespace objwire::cli
