#include "server/service.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/s3.hpp"
#include "protocol/token.hpp"
#include "server/control.hpp"
#include "server/transfer.hpp"
#include "server/upload.hpp"

namespace b {
namespace {

/// Answers once a small body has arrived.
class Buffered : public Exchange {
 public:
  Buffered(const Request& request, std::function<Response(std::string_view)> answer) : answer_(std::move(answer)) {
    check_length(request.length.value_or(0));
  }
  bool write(std::string_view bytes) override {
    check_length((body_ += bytes).size());
    return true;
  }
  Response finish() override { return answer_(body_); }

 private:
  static void check_length(uint64_t length) {
    if (length > max_control_bytes) throw S3Error(400, "InvalidRequest", "The body is too long for this request.");
  }

  std::function<Response(std::string_view)> answer_;
  std::string body_;
};

/// Whether a store that ignores the request's query would take it for a PUT of an empty object.
bool could_empty_an_object(const Request& request) {
  const bool no_payload =
      request.length == 0 || parse_number(request.headers.get("x-amz-decoded-content-length").value_or("")) == 0;
  return request.method == "PUT" && !request.key().empty() && no_payload && !request.headers.has("x-amz-copy-source");
}

}  // namespace

std::unique_ptr<Exchange> Service::begin(Request request) {
  const Authenticated proof = authenticate(request, instance_.credentials, std::time(nullptr));
  adopt_query_headers(request);
  const auto token = request.headers.get(token_header);
  const auto direction = transfer_direction(request);
  request.headers.remove_prefixed("x-amz-rdma-");

  if (request.method == "POST" && request.path == control_path) {
    if (proof.presigned) throw S3Error(403, "AccessDenied", "A control request cannot be presigned.");  // CTL-1
    return std::make_unique<Buffered>(request, [=, this](std::string_view body) {
      if (request.headers.get(payload_hash_header) != sha256_hex(body))
        throw S3Error(400, "XAmzContentSHA256Mismatch", "Sign the SHA-256 of the message.");
      return answer_control(instance_, body);
    });
  }
  if (token && direction) {
    if (!proof.names.contains(std::string(token_header)))
      throw S3Error(403, "AccessDenied", "x-amz-rdma-token is not signed.");
    return std::make_unique<Buffered>(
        request, [=, this](std::string_view) { return answer_transfer(instance_, request, *direction, *token); });
  }
  // Only the store knows whether the query names a sub-resource, and a wrong guess would lose the object (DEC-3).
  if (token && could_empty_an_object(request)) {
    return std::make_unique<Buffered>(
        request, [](std::string_view) { return decline_put("The query is not that of a transfer operation."); });
  }
  // A client that forgot the length would lose the object. A token gives the length itself.
  if (could_empty_an_object(request) && request.length == 0 && !request.headers.has("content-length"))
    throw S3Error(411, "MissingContentLength", "Send Content-Length.");
  return begin_upload(*instance_.store, std::move(request), proof);
}

}  // namespace b
