#include "base/error.hpp"

#include <system_error>

namespace objwire {
namespace {

constexpr std::pair<std::string_view, ErrorCause> kCauses[] = {
    {"BadDigest", ErrorCause::checksum_mismatch},
    {"BandwidthLimitExceeded", ErrorCause::throttled},
    {"BucketAlreadyOwnedByYou", ErrorCause::bucket_exists},
    {"InternalError", ErrorCause::unavailable},
    {"InvalidPart", ErrorCause::invalid_part},
    {"NoSuchBucket", ErrorCause::no_such_bucket},
    {"NoSuchUpload", ErrorCause::no_such_upload},
    {"RequestLimitExceeded", ErrorCause::throttled},
    {"RequestThrottled", ErrorCause::throttled},
    {"RequestTimeout", ErrorCause::unavailable},
    {"ServiceUnavailable", ErrorCause::unavailable},
    {"SlowDown", ErrorCause::throttled},
    {"Throttling", ErrorCause::throttled},
    {"ThrottlingException", ErrorCause::throttled},
    {kBufferTooSmall, ErrorCause::buffer_too_small},
    {kChecksumMismatch, ErrorCause::checksum_mismatch},
    {kDiskFull, ErrorCause::disk_full},
    {kQueueExpired, ErrorCause::queue_expired},
};

}  // namespace

ErrorCause Error::cause() const {
  for (const auto& [name, meaning] : kCauses) {
    if (code == name) return meaning;
  }
  if (kind == ErrorKind::network) return ErrorCause::unavailable;
  switch (status) {
    case 304: return ErrorCause::not_modified;
    case 403: return ErrorCause::access_denied;
    case 404: return ErrorCause::no_such_key;
    case 412: return ErrorCause::precondition_failed;
    case 416: return ErrorCause::invalid_range;
    case 429: return ErrorCause::throttled;
    // A 503 with no code, as for a HEAD or from a proxy, is most often a request to slow down.
    case 503: return code.empty() ? ErrorCause::throttled : ErrorCause::unavailable;
    case 408:
    case 500:
    case 502:
    case 504: return ErrorCause::unavailable;
    default: return ErrorCause::other;
  }
}

Error os_error(ErrorKind kind, std::string_view action, int number) {
  return fail(kind, "{}: {}", action, std::generic_category().message(number));
}

std::string describe(const Error& error) {
  if (error.kind != ErrorKind::s3) return error.message;
  return fmt::format("{} (HTTP {}): {}", error.code.empty() ? "S3 error" : error.code, error.status, error.message);
}

}  // namespace objwire
