#include "server/expiry.hpp"

#include <algorithm>

#include "base/calendar.hpp"

namespace objwire::server {
namespace {

constexpr std::size_t kUploadsAtOnce = 1000;
constexpr Duration kShortestRound = std::chrono::seconds(1);
constexpr Duration kLongestRound = std::chrono::minutes(10);

// Returns whether it was aborted.
Result<bool> abort_if_abandoned(const ServerConfig& config, const ObjectName& name, const UploadInfo& upload) {
  const WallTime now = wall_time();
  const auto is_recent = [&](WallTime time) { return now - time <= config.upload_expiry; };
  if (is_recent(upload.created)) return false;
  const auto parts = TRY(config.storage->list_parts(name, upload.id));
  if (std::ranges::any_of(parts, [&](const PartInfo& part) { return is_recent(part.info.modified); })) return false;
  TRY(config.storage->abort_upload(name, upload.id));
  return true;
}

void report_expiry(Service& service, const ObjectName& name, const Result<void>& outcome) {
  // A client has ended the upload, or removed the bucket.
  if (!outcome && outcome.error().status == 404) return;
  service.report({.operation = "ExpireUpload",
                  .name = name,
                  .status = outcome ? 204 : 500,
                  .error = outcome ? "" : "InternalError: " + outcome.error().message});
}

Result<void> expire_in_bucket(Service& service, const std::string& bucket) {
  for (std::pair<std::string, std::string> after;;) {
    const auto uploads = TRY(service.config.storage->list_uploads(bucket, "", after, kUploadsAtOnce));
    for (const UploadInfo& upload : uploads) {
      if (service.draining.raised()) return {};
      const ObjectName name{bucket, upload.key};
      const auto aborted = abort_if_abandoned(service.config, name, upload);
      if (!aborted || *aborted) report_expiry(service, name, aborted ? Result<void>() : aborted.error());
      after = {upload.key, upload.id};
    }
    if (uploads.size() < kUploadsAtOnce) return {};
  }
}

Result<void> expire_everywhere(Service& service) try {
  const auto buckets = TRY(service.config.storage->list_buckets());
  for (const BucketInfo& bucket : buckets) {
    if (service.draining.raised()) break;
    if (const auto done = expire_in_bucket(service, bucket.name); !done) report_expiry(service, {bucket.name}, done);
  }
  return {};
} catch (const std::exception& exception) {
  return Error{ErrorKind::system, exception.what()};
}

}  // namespace

void expire_uploads(Service& service) {
  const auto expiry = std::min<std::chrono::seconds>(service.config.upload_expiry, std::chrono::days(1));
  const Duration round = std::clamp<Duration>(expiry / 4, kShortestRound, kLongestRound);
  do {
    if (const auto done = expire_everywhere(service); !done) report_expiry(service, {}, done);
  } while (Deadline{.cancel = &service.draining}.sleep(round));
}

}  // namespace objwire::server
