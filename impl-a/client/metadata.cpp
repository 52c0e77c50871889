// The calls that move no payload: HEAD, a listing and a deletion.
#include <algorithm>

#include "base/text.hpp"
#include "client/context.hpp"
#include "client/profiler_range.hpp"
#include "protocol/listing.hpp"

namespace objwire::client {
namespace {

// A page has at most 1,000 keys of 1,024 bytes, and each byte may be escaped as three.
constexpr std::size_t kMaxPageSize = 8 * kMiB;

Request request_on(const char* method, const ObjectName& name, const std::string& version_id, Headers headers) {
  Request request{method, protocol::Target::of(name), std::move(headers)};
  if (!version_id.empty()) request.target.query.emplace_back("versionId", version_id);
  return request;
}

}  // namespace

Result<Report> head(Job& job, const GetRequest& request) {
  const ProfilerRange range("head", request.name);
  TRY(validate(request.name, request.headers));
  if (request.range || request.part_number != 0) {
    return fail(ErrorKind::invalid_argument, "a HEAD takes no range and no part number");
  }
  const auto take = [&](Response& response) -> Result<void> {
    const Headers& headers = job.report.headers = response.head.headers;
    const auto size = parse_number(find_header(headers, "content-length").value_or(""));
    if (!size) return fail(ErrorKind::protocol, "the server's answer to HEAD has no size");
    job.report.object_size = *size;
    job.report.etag = find_header(headers, "etag").value_or("");
    return {};
  };
  TRY(job.plain(request_on("HEAD", request.name, request.version_id, request.headers), take));
  return std::move(job.report);
}

Result<Report> list(Job& job, const ListRequest& request) {
  const ProfilerRange range("list", {request.bucket, request.prefix});
  if (request.bucket.empty() || request.bucket.find('/') != request.bucket.npos || request.limit == 0) {
    return fail(ErrorKind::invalid_argument, "a listing needs a bucket, and a limit above 0");
  }
  protocol::Query query{
      {"list-type", "2"}, {"encoding-type", "url"}, {"max-keys", std::to_string(std::min(request.limit, 1000U))}};
  if (!request.prefix.empty()) query.emplace_back("prefix", request.prefix);
  if (!request.delimiter.empty()) query.emplace_back("delimiter", request.delimiter);
  if (!request.continuation.empty()) query.emplace_back("continuation-token", request.continuation);
  const auto take = [&](Response& response) -> Result<void> {
    const std::string body = TRY(response.read_text(kMaxPageSize));
    job.report.page = TRY(protocol::parse_list_page(body));
    job.report.headers = response.head.headers;
    return {};
  };
  TRY(job.plain({"GET", protocol::Target::of({request.bucket, ""}, std::move(query))}, take));
  if (!request.continuation.empty() && job.report.page.continuation == request.continuation) {
    return fail(ErrorKind::protocol, "the server's listing does not advance");
  }
  return std::move(job.report);
}

Result<Report> remove(Job& job, const ObjectVersion& object) {
  const ProfilerRange range("remove", object.name);
  const Headers headers = object.if_match.empty() ? Headers{} : Headers{{"if-match", object.if_match}};
  TRY(validate(object.name, headers));
  TRY(job.plain(request_on("DELETE", object.name, object.version_id, headers), [&](Response& response) {
    job.report.headers = response.head.headers;
    return Result<void>();
  }));
  return std::move(job.report);
}

}  // namespace objwire::client
