// A server's access log and error log.
#pragma once

#include <functional>
#include <string>

#include "base/failure.hpp"

namespace b::http {

/// Takes one line, with its line break, from any thread. Empty for no log.
using LogSink = std::function<void(const std::string& line)>;

/// Appends to a file, or to standard error if `path` is "-". Throws a Failure if the file cannot be opened.
LogSink open_log(const std::string& path);

/// What became of one request.
struct LogEntry {
  std::string client;
  std::string method;
  std::string target;
  int status = 0;  ///< 0 if there was no answer.
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  std::string rdma_bytes;
  std::string request_id;
  std::string note;
  Clock::time_point start = Clock::now();

  /// Any bytes in the fields stay within one line of ASCII. The query's values are left out, since they can hold a
  /// signature or a session token.
  std::string line() const;
};

}  // namespace b::http
