// The HTTP server's limits, and what it does with clients that are slow or vanish.
#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <poll.h>
#include <unistd.h>

#include <future>
#include <list>

#include "test_server.hpp"

using namespace b;
using namespace std::chrono_literals;

namespace {

/// Between two sends of a client that takes its time.
constexpr auto pace = 20ms;

class Peer {
 public:
  explicit Peer(const http::Socket& server, std::string_view first = "") {
    const sockaddr_in address{
        AF_INET, htons(static_cast<uint16_t>(std::stoi(server.port()))), {htonl(INADDR_LOOPBACK)}};
    const timeval deadline{.tv_sec = 30};  // For each connect, send and receive.
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      REQUIRE(setsockopt(socket_, SOL_SOCKET, option, &deadline, sizeof deadline) == 0);
    connected = connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    send(first);
  }
  Peer(const Peer&) = delete;
  ~Peer() { close(socket_); }

  void send(std::string_view bytes) const { ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }
  bool closed() const {
    pollfd event{socket_, POLLRDHUP, 0};
    return poll(&event, 1, 0) == 1;
  }
  /// That of the next response, or 0 if the connection closes first.
  int status() const {
    pollfd event{socket_, POLLIN, 0};
    REQUIRE(poll(&event, 1, 30'000) == 1);
    std::string start(12, ' ');
    return recv(socket_, start.data(), start.size(), MSG_WAITALL) == 12 ? std::stoi(start.substr(9)) : 0;
  }

  bool connected = false;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

/// Takes any body. "/endless" has an endless answer, "/held" waits for `released`, and "/refused" is refused.
struct Stub : Handler {
  struct Call : Exchange, Source {
    Call(Stub& owner, std::string target) : stub(owner), path(std::move(target)) { ++stub.calls; }
    ~Call() override { --stub.calls; }
    bool write(std::string_view) override { return true; }
    size_t read(std::span<char> into) override {
      std::ranges::fill(into, 'x');
      return into.size();
    }
    Response finish() override {
      if (path == "/held") ++stub.held;
      if (path == "/held" && !eventually([&] { return stub.released.load(); })) return {.status = 500};
      if (path != "/endless") return {};
      return {.length = std::nullopt, .body = std::make_unique<Call>(stub, path)};
    }
    Stub& stub;
    std::string path;
  };

  std::unique_ptr<Exchange> begin(Request request) override {
    if (request.path == "/refused") throw S3Error(403, "AccessDenied", "No.");
    return std::make_unique<Call>(*this, request.path);
  }
  void listen(const http::ListenOptions& options) { listener.emplace(socket, *this, error_page, options); }

  std::atomic<int> calls = 0;
  std::atomic<int> held = 0;
  std::atomic<bool> released = false;
  http::Socket socket{"127.0.0.1:0"};
  std::optional<http::Listener> listener;
};

std::string get(const std::string& path, const std::string& fields = "") {
  return "GET " + path + " HTTP/1.1\r\nHost: test\r\n" + fields + "\r\n";
}

std::string put(const std::string& path, uint64_t length) {
  return "PUT " + path + " HTTP/1.1\r\nHost: test\r\nContent-Length: " + std::to_string(length) + "\r\n\r\n";
}

}  // namespace

TEST_CASE_FIXTURE(Stub, "a slow client loses its connection, and leaves nothing behind") {
  std::string first, drip = "x";
  SUBCASE("silent") { drip = ""; }
  SUBCASE("dripping its request line") { first = "GET /"; }
  SUBCASE("dripping a header of its second request") { first = get("/") + "GET / HTTP/1.1\r\nName: "; }
  SUBCASE("dripping its body") { first = put("/", 1 << 20); }
  SUBCASE("dripping the body of a refused request") { first = put("/refused", 1 << 20); }
  SUBCASE("never reading") { first = get("/endless"), drip = ""; }
  const Peer slow(socket, first);
  std::atomic<bool> ended = false;  // A client that never reads does not see the connection close.
  listen({.patience = 300ms, .error_log = [&](const std::string&) { ended = true; }});
  const auto drip_and_look = [&] {
    slow.send(drip);
    return slow.closed() || ended;
  };
  CHECK(eventually(drip_and_look, pace));
  CHECK(eventually([&] { return calls == 0; }));
  listener.reset();
}

TEST_CASE_FIXTURE(Stub, "neither a steady client nor a slow handler is cut off") {
  const std::string stride(http::Watch::stride, 'x');
  const Peer waiting(socket, get("/held"));
  const Peer steady(socket, put("/", 2000 * stride.size()));
  listen({.patience = 4s});
  REQUIRE(eventually([&] { return calls == 2; }));
  const Peer silent(socket);
  int sent = 0;
  const auto send_and_look = [&] {
    steady.send(stride);
    ++sent;
    return silent.closed();
  };
  REQUIRE(eventually(send_and_look, pace));  // At this pace, the body lasts longer than the wait can.
  while (sent++ < 2000) steady.send(stride);
  released = true;
  CHECK(steady.status() == 200);
  CHECK(waiting.status() == 200);
}

TEST_CASE_FIXTURE(Stub, "a client that vanishes leaves nothing behind") {
  listen({.patience = 1h});
  for (const std::string& start : {put("/", 100) + "part", get("/endless")}) {
    {
      const Peer peer(socket, start);
      REQUIRE(eventually([&] { return calls > 0; }));
    }
    CHECK(eventually([&] { return calls == 0; }));
  }
}

TEST_CASE_FIXTURE(Stub, "what is over a limit is refused without a wait") {
  listen({.patience = 1h});
  std::string fields;
  for (int i = 0; i < 256; ++i) fields += "A: b\r\n";
  CHECK(Peer(socket, get("/", "A: " + std::string(32'000, 'x') + "\r\n")).status() == 200);
  CHECK(Peer(socket, get("/", "A: " + std::string(33'000, 'x') + "\r\n")).status() == 400);
  CHECK(Peer(socket, get("/" + std::string(33'000, 'x'))).status() == 400);
  CHECK(Peer(socket, get("/", fields)).status() == 400);
  const int endless = Peer(socket, "GET / HTTP/1.1\r\nA: " + std::string(200'000, 'x')).status();
  CHECK((endless == 431 || endless == 0));
  CHECK(Peer(socket, put("/refused", 1 << 30)).status() == 403);
}

TEST_CASE_FIXTURE(Stub, "a new client takes the place of a slow one, and not of one that waits for the server") {
  std::string first;
  SUBCASE("silent") { first = ""; }
  SUBCASE("within its head") { first = "GET / HTTP/1.1\r\nName: "; }
  SUBCASE("within its body") { first = put("/", 1 << 20) + "x"; }
  SUBCASE("within the body of a refused request") { first = put("/refused", 1 << 20) + "x"; }
  listen({.max_connections = 8, .patience = 1h});
  const Peer waiting(socket, get("/held"));
  REQUIRE(eventually([&] { return held == 1; }));
  std::list<Peer> crowd;
  while (crowd.size() < 40) crowd.emplace_back(socket, first);
  CHECK(Peer(socket, get("/")).status() == 200);
  CHECK(eventually([&] { return std::ranges::count_if(crowd, &Peer::closed) >= 30; }));
  released = true;
  CHECK(waiting.status() == 200);
}

TEST_CASE_FIXTURE(Stub, "one connection too many is closed at once if every client waits for the server") {
  listen({.max_connections = 1, .patience = 1h});
  const Peer first(socket, get("/held"));
  REQUIRE(eventually([&] { return held == 1; }));
  CHECK(Peer(socket, get("/")).status() == 0);
  released = true;
  CHECK(first.status() == 200);
}

TEST_CASE_FIXTURE(Stub, "a server that stops finishes what it has begun, and takes no more") {
  listen({.patience = 1h});
  const Peer idle(socket), uploading(socket, put("/", 2) + "a"), waiting(socket, get("/held"));
  REQUIRE(eventually([&] { return calls == 2; }));
  auto stopped = std::async(std::launch::async, [&] { listener.reset(); });
  CHECK(eventually([&] { return !Peer(socket).connected; }, pace));
  uploading.send("b");
  CHECK(uploading.status() == 200);
  released = true;
  CHECK(waiting.status() == 200);
  stopped.get();
  CHECK(idle.status() == 0);
}
