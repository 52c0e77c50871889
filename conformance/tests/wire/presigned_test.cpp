// Presigned URLs, against the worked example in Amazon's guide to Signature Version 4 for S3.
#include <doctest/doctest.h>

#include "wire/sigv4.hpp"

namespace objwire::wire {

TEST_CASE("a presigned URL verifies for as long as it lives") {
  constexpr std::time_t signed_at = 1'369'353'600;
  const Credentials credentials{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  trace::Request request{"GET",
                         "/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256"
                         "&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%2Fus-east-1%2Fs3%2Faws4_request"
                         "&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400&X-Amz-SignedHeaders=host"
                         "&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404",
                         {{{"Host", "examplebucket.s3.amazonaws.com"}}}};
  CHECK(verify(request, credentials, signed_at + 86'400) == Verification::valid);
  CHECK(verify(request, credentials, signed_at + 86'401) == Verification::expired);
  request.method = "PUT";
  CHECK(verify(request, credentials, signed_at) == Verification::wrong);

  remove_presignature(request);
  CHECK(verify(request, credentials, signed_at) == Verification::anonymous);
  request.target += presigned_query(request, credentials, signed_at);
  CHECK(verify(request, credentials, signed_at) == Verification::valid);
}

}  // namespace objwire::wire
