// The plain S3 that both roles need: spec/s3.md.
#pragma once

#include <optional>
#include <string>

#include "base/address.hpp"
#include "base/failure.hpp"
#include "protocol/xml.hpp"

namespace b {

inline constexpr uint64_t max_parts = 10000;

/// Turns each x-amz-* query parameter of an authenticated request, which is how a presigned URL holds a header, into
/// that header, and drops those of the signature. Throws an S3Error for one that no header could hold.
void adopt_query_headers(Request& request);

/// The direction of a transfer operation; none for any other request, such as one for a sub-resource.
std::optional<Direction> transfer_direction(const Request& request);

Response error_response(const S3Error& error);
/// The Failure that reports the answer `body`, of `status`, to a caller. It is `transient` for the errors that the
/// AWS SDKs retry.
Failure failure_from(int status, std::string_view body);

}  // namespace b
