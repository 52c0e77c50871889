// What needs an RDMA device. These run only with --no-skip, inside `objwire exec`.
#include "rdma_server.hpp"

using namespace b;

TEST_SUITE("fabric" * doctest::skip()) {
  TEST_CASE_FIXTURE(RdmaServer, "only an allowed address is reached") {
    ClientOptions options{.credentials = [] { return test_credentials; }, .fallback = false, .max_attempts = 2};
    SUBCASE("by a text token") { options.extensions = {}; }
    SUBCASE("by an ow1 token over DC") { options.allow_rc = false; }
    SUBCASE("over RC") { options.allow_dc = false; }
    const Call call{"bucket", "key"};
    std::string buffer = "new";
    const auto with_client = [&](const std::function<void(Client&)>& use) {
      const http::Socket socket("127.0.0.1:0");
      const http::Listener listener(socket, service, error_page);
      options.endpoint = "http://127.0.0.1:" + socket.port();
      Client client(options, paths);
      use(client);
    };

    instance.allowed = {Subnet::parse("2001:db8:ffff::/48").value()};
    CHECK(connect(hello()) == ErrorCode::unreachable);
    with_client([&](Client& client) {
      const doctest::Contains why(options.allow_dc ? "403: AccessDenied" : "did not accept an RC connection");
      CHECK_THROWS_WITH(client.get(call, {}, buffer), why);
      CHECK_THROWS_WITH(client.put(call, 3, [&](uint64_t, uint64_t) { return std::span<char>(buffer); }), why);
    });
    CHECK(buffer == "new");
    CHECK(read("/bucket/key") == "old");

    instance.allowed.push_back({address().gid});
    with_client([&](Client& client) { CHECK(client.get(call, {}, buffer).tally.rdma == 3); });
    CHECK(buffer == "old");
  }

  TEST_CASE_FIXTURE(RdmaServer, "queue pairs are limited, and those of vanished clients are freed") {
    std::string session;
    for (size_t count = 0; count < limits::max_connections_in_all; ++count) {
      if (count == limits::max_connections) CHECK(connect(session) == ErrorCode::over_limit);
      if (count % limits::max_connections == 0) session = hello();
      REQUIRE(!connect(session));
    }
    CHECK(connect(hello()) == ErrorCode::busy);
    CHECK(instance.sessions.sweep(Clock::now() + limits::connection_idle) == 0);
    CHECK(!connect(session));
    CHECK(instance.sessions.sweep(Clock::now() + limits::session_idle) == 0);
    CHECK(connect(session) == ErrorCode::unknown_session);
  }

  TEST_CASE_FIXTURE(RdmaServer, "the least recently used session makes room for a new one") {
    const std::string first = hello(), second = hello();
    for (size_t count = 2; count < limits::max_sessions; ++count) hello();
    CHECK(!connect(first));
    hello();
    CHECK(!connect(first));
    CHECK(connect(second) == ErrorCode::unknown_session);
  }

  TEST_CASE_FIXTURE(RdmaServer, "a token's digest and a real Content-MD5 both have to be the window's") {
    std::string buffer = "new";
    const verbs::Region region(paths[0].device(), buffer, verbs::Access::remote_read);
    Token token{paths[0].dc_target()->address(), 0, {region.window(buffer)}, Direction::put, hello()};
    const auto put = [&](std::string_view in_token, std::string_view in_header) {
      ++token.sequence;
      token.content_md5 = digest_of("md5", in_token);
      Headers headers = header("Content-MD5", to_base64(digest_of("md5", in_header)));
      headers.add(token_header, encode_ow1_token(token));
      return send("PUT", "/bucket/key", "", headers).status;
    };
    CHECK(put("new", "other") == 400);
    CHECK(put("other", "new") == 400);
    CHECK(put("other", "other") == 400);
    CHECK(read("/bucket/key") == "old");
    CHECK(put("new", "new") == 200);
    CHECK(read("/bucket/key") == "new");
  }
}
