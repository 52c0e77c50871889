// AWS Signature Version 4, in the Authorization header.
#pragma once

#include "http.hpp"

struct Credentials {
  std::string access_key;
  std::string secret_key;
};

/// Throws S3Error unless the request is signed with these credentials, for any region.
/// Every x-amz header has to be signed, and so has the token (AUTH-2).
void authenticate(const Request& request, const Credentials& credentials);
