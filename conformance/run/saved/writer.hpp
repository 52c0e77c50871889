// --save-traces: fills a folder while a run goes on.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "run/saved/files.hpp"

namespace objwire::saved {

/// Makes the folder if need be. Throws if it holds anything.
void make_empty_folder(const std::filesystem::path& folder);

/// Thread-safe.
class Writer {
 public:
  /// Claims an empty or a new folder at once, so that a mistake does not waste a run.
  explicit Writer(std::filesystem::path folder);
  /// Unless finish() has succeeded, it removes the files that it wrote.
  ~Writer();

  /// Learns the secrets of a run, before its first case. Throws if they are too short to be masked.
  void begin(const run::Lab& lab);
  /// Saves one attempt at a case, and returns the file's name. A failure is thrown by finish(), and not here, so that
  /// it changes no verdict.
  std::string save(const run::Lab& lab, const run::Case& which, const run::CaseRecord& record);
  /// Writes run.json, and removes the traces of the attempts that did not count.
  void finish(const run::Matrix& matrix, const std::vector<vector::Vector>& vectors);

 private:
  void add_secrets(const run::Options& options);

  const std::filesystem::path folder_;
  std::mutex mutex_;
  Secrets secrets_;
  std::size_t attempts_ = 0;
  std::map<std::string, std::string> digests_;  // The key is the name of the file.
  std::optional<std::string> failure_;
  bool finished_ = false;
};

}  // namespace objwire::saved
