// A server that tests call directly, with requests that it signs for them.
#pragma once

#include "base/digest.hpp"
#include "base/text.hpp"
#include "http/listener.hpp"
#include "server/error_page.hpp"
#include "server/service.hpp"
#include "waiting.hpp"

namespace b {

inline const Credentials test_credentials{"key", "secret"};

inline Headers header(std::string_view name, std::string_view value) {
  return {{{std::string(name), std::string(value)}}};
}

inline std::string body_of(const Response& response) { return response.body->text(response.length.value()); }

struct TestServer {
  explicit TestServer(std::unique_ptr<Store> store = make_memory_store(1 << 20))
      : instance{"test", test_credentials, std::move(store)} {}

  Response answer(Request request, std::string_view body = "") {
    if (request.length) request.headers.set("Content-Length", std::to_string(*request.length));
    try {
      const auto exchange = service.begin(request);
      if (!body.empty()) exchange->write(body);
      return exchange->finish();
    } catch (const std::exception& error) {
      return error_page(error);
    }
  }
  Response send(Request request, std::string_view body) {
    request.length = body.size();
    request.headers.set("Host", "test");
    if (!request.headers.has(payload_hash_header)) request.headers.add(payload_hash_header, sha256_hex(body));
    sign(request, test_credentials, std::time(nullptr));
    return answer(request, body);
  }
  Response send(const char* method, const std::string& target, std::string_view body = "", Headers headers = {}) {
    Request request{.method = method, .headers = std::move(headers)};
    if (!request.parse_target(target)) throw std::invalid_argument(target);
    return send(std::move(request), body);
  }
  std::string read(const std::string& target) { return body_of(send("GET", target)); }

  Instance instance;
  Service service{instance};
};

/// One that also listens.
struct ListeningServer : TestServer {
  std::string url() const { return "http://127.0.0.1:" + socket.port(); }

  WatchedHandler requests{service};
  http::Socket socket{"127.0.0.1:0"};
  http::Listener listener{socket, requests, error_page};
};

}  // namespace b
