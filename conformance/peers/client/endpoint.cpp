#include "peers/client/endpoint.hpp"

#include "io/http.hpp"

namespace objwire::peers {
namespace {

constexpr unsigned max_plain_attempts = 3;

struct SocketWatch {
  SocketWatch(Call& watcher, io::Socket& socket) : call(watcher) { call.watch(&socket); }
  ~SocketWatch() { call.watch(nullptr); }
  Call& call;
};

}  // namespace

std::optional<trace::Response> Endpoint::send(Call& call, trace::Request request, io::Milliseconds limit) const {
  request.headers.set("Host", address.authority());
  policy.on_request(call, request);
  wire::Credentials signer = credentials.get();
  if (!region.empty()) signer.region = region;
  policy.on_signing(call, request, signer);
  wire::sign(request, signer, std::time(nullptr));
  policy.on_signed(call, request);
  const io::Deadline deadline = limit.count() > 0 ? std::min(call.deadline(), io::after(limit)) : call.deadline();
  trace::Response response;
  try {
    io::HttpConnection connection(io::Socket::connect(address, deadline));
    const SocketWatch watch(call, connection.socket());
    response = connection.round_trip(request, deadline);
  } catch (const io::Error&) {
    return std::nullopt;
  }
  call.renew();
  policy.on_response(call, request, response);
  if (response.ok() && wire::classify(request).operation != wire::Operation::control) {
    call.etag = response.headers.get("etag").value_or("");
    call.version = response.headers.get("x-amz-version-id").value_or("");
  }
  return response;
}

std::optional<trace::Response> Endpoint::send_cleanup(trace::Request request) const {
  Call call;
  call.start(Call::cleanup_timeout, policy);
  return send(call, std::move(request));
}

trace::Response Endpoint::send_plain(Call& call, const trace::Request& request) const {
  for (unsigned attempt = 1;; ++attempt) {
    call.check();
    auto response = send(call, request);
    if (response && response->ok()) return std::move(*response);
    if (response && (response->status < 500 || attempt == max_plain_attempts)) throw Failure::of(*response);
    call.check();
    if (attempt == max_plain_attempts) throw Failure{"the connection to the server broke"};
  }
}

}  // namespace objwire::peers
