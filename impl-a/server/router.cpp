#include "server/features.hpp"
#include "server/operations.hpp"

namespace objwire::server {
namespace {

enum class Scope { service, bucket, object };

constexpr std::uint64_t kPayload = 0;  // The operation reads its own body.
constexpr std::uint64_t kSmallBody = 64 * kKiB;
constexpr std::uint64_t kListBody = 2 * kMiB;

struct Route {
  const char* operation;
  Scope scope;
  std::string_view method;
  std::string_view subresource;
  Result<void> (*run)(Exchange&);
  std::uint64_t body_limit = kSmallBody;
};

constexpr Route kRoutes[] = {
    {"ListBuckets", Scope::service, "GET", "", list_buckets},
    {"CreateBucket", Scope::bucket, "PUT", "", create_bucket},
    {"HeadBucket", Scope::bucket, "HEAD", "", head_bucket},
    {"DeleteBucket", Scope::bucket, "DELETE", "", delete_bucket},
    {"GetBucketLocation", Scope::bucket, "GET", "location", get_bucket_location},
    {"ListObjects", Scope::bucket, "GET", "", list_objects},
    {"ListMultipartUploads", Scope::bucket, "GET", "uploads", list_uploads},
    {"DeleteObjects", Scope::bucket, "POST", "delete", delete_objects, kListBody},
    {"GetObject", Scope::object, "GET", "", get_object},
    {"HeadObject", Scope::object, "HEAD", "", get_object},
    {"PutObject", Scope::object, "PUT", "", put_object, kPayload},
    {"DeleteObject", Scope::object, "DELETE", "", delete_object},
    {"CreateMultipartUpload", Scope::object, "POST", "uploads", create_upload},
    {"UploadPart", Scope::object, "PUT", "uploadId", upload_part, kPayload},
    {"CompleteMultipartUpload", Scope::object, "POST", "uploadId", complete_upload, kListBody},
    {"AbortMultipartUpload", Scope::object, "DELETE", "uploadId", abort_upload},
    {"ListParts", Scope::object, "GET", "uploadId", list_parts},
};

Result<void> authenticate(Exchange& exchange) {
  exchange.claim = TRY(protocol::parse_claim(exchange.request, exchange.target));
  const ServerConfig& config = exchange.service.config;
  const std::string& access_key = exchange.claim.access_key;
  const std::string& token = exchange.claim.session_token;
  auto account = config.find_session_account && !token.empty() ? config.find_session_account(access_key, token)
                                                               : config.find_account(access_key);
  if (!account) return s3_error(403, "InvalidAccessKeyId", "The access key is not known.");
  TRY(protocol::verify(exchange.claim, exchange.request, exchange.target, account->credentials, wall_time()));
  exchange.account = std::move(*account);
  exchange.record.access_key = exchange.claim.access_key;
  exchange.on_authenticated();
  return {};
}

Result<const Route*> find_route(const Exchange& exchange) {
  const std::string subresource = subresource_of(exchange);
  const Scope scope = exchange.target.path == "/" ? Scope::service
                      : exchange.name.key.empty() ? Scope::bucket
                                                  : Scope::object;
  if (scope != Scope::service) TRY(protocol::check_bucket_name(exchange.name.bucket));
  if (scope == Scope::object) TRY(protocol::check_key(exchange.name.key));
  for (const Route& candidate : kRoutes) {
    if (candidate.scope == scope && candidate.method == exchange.request.method &&
        candidate.subresource == subresource) {
      return &candidate;
    }
  }
  if (!subresource.empty()) return not_implemented('?' + subresource);
  return s3_error(405, "MethodNotAllowed", "That method has no meaning for this resource.");
}

// With `own_checksums`, checksum headers describe this body. On CompleteMultipartUpload they describe the object.
Result<void> read_small_body(Exchange& exchange, std::uint64_t limit, bool own_checksums) {
  protocol::PayloadCheck check;
  if (own_checksums) TRY(check.claim_all(exchange.request.headers));
  const auto keep = [&](Bytes bytes) -> Result<void> {
    exchange.body += text_of(bytes);
    return {};
  };
  TRY(exchange.read_body(limit, check, keep));
  TRY(check.finish());
  return {};
}

}  // namespace

Result<void> route(Exchange& exchange) {
  const ServerConfig& config = exchange.service.config;
  const std::string& method = exchange.request.method;
  exchange.target = TRY(protocol::Target::parse(exchange.request.target));
  if (config.metrics && method == "GET" && exchange.target.path == "/.objwire/metrics") {
    exchange.record.operation = "Metrics";
    return exchange.respond(200, exchange.service.metrics.to_string(exchange.service.loans.refusals()),
                            "text/plain; version=0.0.4");
  }
  TRY(authenticate(exchange));
  if (config.extensions.hello && method == "POST" && exchange.target.path == protocol::kControlPath) {
    exchange.record.operation = "Control";
    if (exchange.claim.lifetime || !from_hex(exchange.claim.payload_hash)) {
      return s3_error(403, "AccessDenied", "A control request is signed in its headers, over the hash of its body.");
    }
    TRY(read_small_body(exchange, protocol::kMaxControlSize, false));
    return control(exchange);
  }
  exchange.record.name = exchange.name = exchange.target.name();
  const Route& found = *TRY(find_route(exchange));
  exchange.record.operation = found.operation;
  TRY(exchange.authorize(found.operation, exchange.name));
  TRY(check_features(exchange));
  if (found.body_limit != kPayload) TRY(read_small_body(exchange, found.body_limit, found.run == delete_objects));
  if (method != "GET" && method != "HEAD") exchange.service.loans.forget(exchange.name);
  exchange.view = TRY(exchange.storage_for(found.operation, exchange.target.parameter("versionId").value_or("")));
  return found.run(exchange);
}

}  // namespace objwire::server
