// A client's side of one multipart upload.
#pragma once

#include "client/call.hpp"

namespace b {

/// Every call throws a Failure if it fails. Destroying an upload that is not complete aborts it.
class MultipartWriter {
 public:
  /// Creates the upload. `checksum` is one of `checksum_names`.
  MultipartWriter(const Requester& requester, Mover& mover, const Call& call, std::string_view checksum);
  MultipartWriter(const MultipartWriter&) = delete;
  ~MultipartWriter();

  void add_part(std::span<char> payload);
  Stored complete();

 private:
  /// The answer to a POST: its headers, and one text from its document.
  struct Posted {
    Headers headers;
    std::string text;
  };
  Posted post(const Request& request, std::string_view body, const char* wanted) const;
  /// A request about the upload, with those of the caller's headers whose names start with one of `prefixes`.
  Request request_for(const char* method, std::vector<std::string_view> prefixes) const;

  const Requester& requester_;
  Mover& mover_;
  const Call& call_;
  std::string_view checksum_;
  std::string_view declared_;  // The kind that the object keeps. S3 keeps no MD5 of an upload.
  std::string id_;
  uint64_t parts_ = 0;
  std::string list_;
  Tally tally_;
  bool completed_ = false;
};

/// Adds the checksum `name` of the job's payload to its request, and returns it.
std::string add_checksum(Job& job, std::string_view name);

}  // namespace b
