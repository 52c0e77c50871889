// AWS Signature Version 4: spec/s3.md.
#pragma once

#include <ctime>
#include <set>
#include <string>

#include "base/message.hpp"

namespace b {

inline constexpr std::string_view payload_hash_header = "x-amz-content-sha256";
inline constexpr std::string_view unsigned_payload = "UNSIGNED-PAYLOAD";

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string region = "us-east-1";
};

/// Header names, in lower case.
using SignedNames = std::set<std::string>;

/// In a header's value, boto3 and MinIO fold a tab as they do a space. spec/s3.md folds only spaces.
enum class Tabs { folded, kept };

std::string canonical_request(const Request& request, const SignedNames& names, Tabs tabs = Tabs::folded);

/// Adds the date, any session token and Authorization to a request that has its Host and its payload hash.
void sign(Request& request, const Credentials& credentials, std::time_t now);

/// Signs with the key of one date and scope.
struct Signer {
  Signer(const std::string& secret_key, std::string_view time, std::string_view region);
  /// The signature of the string to sign that starts with `kind` and ends with `rest`.
  std::string sign(std::string_view kind, std::string_view rest) const;

  std::string date;
  std::string scope;
  std::string key;
};

/// What a signature has proved. Those of an aws-chunked body go on from it.
struct Authenticated {
  SignedNames names;
  bool presigned;
  Signer signer;
  std::string signature;
};

/// Checks the signature in Authorization or in the query, or throws an S3Error. Any region is accepted. Every x-amz-*
/// header has to be signed but x-amz-rdma-*, which only matter on some requests (OPS-2), and x-amz-content-sha256,
/// which the signature covers in any case.
Authenticated authenticate(const Request& request, const Credentials& credentials, std::time_t now);

}  // namespace b
