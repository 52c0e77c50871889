#include "client/requester.hpp"

#include "base/digest.hpp"
#include "protocol/s3.hpp"

namespace b {

Response Requester::send(Request request, std::string_view body, const Deadline& deadline, bool may_resend) const {
  request.length = body.size();
  request.headers.set("Host", endpoint_.host());
  // A payload has its checksum instead, which is cheaper.
  request.headers.set(payload_hash_header, request.method == "POST" ? sha256_hex(body) : std::string(unsigned_payload));
  sign(request, options_.credentials(), std::time(nullptr));
  const auto exchange = endpoint_.begin(request, {deadline, options_.patience, may_resend});
  constexpr size_t stride = 1 << 20;  // So that patience applies to a piece of the body, and not to all of it.
  while (!body.empty() && exchange->write(body.substr(0, stride))) body.remove_prefix(std::min(stride, body.size()));
  Response response = exchange->finish();
  if (response.ok() && !body.empty()) throw Failure("the server answered before it had the whole body");
  return response;
}

Response Requester::fetch(const Request& request, const Deadline& deadline) const {
  return retry(deadline).run([&] {
    Response response = send(request, "", deadline);
    require_ok(response);
    return response;
  });
}

void require_ok(const Response& response) {
  if (!response.ok()) throw failure_from(response.status, response.body->text(max_document_bytes));
}

}  // namespace b
