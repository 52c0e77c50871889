#include "protocol/version.hpp"
#include "reads_rig.hpp"

using namespace b;
using enum ReadStatus;
using Statuses = std::vector<ReadStatus>;

TEST_CASE("a read gets the first status that fits, with sums that do not wrap") {
  const std::vector<ObjectState> objects = {{.status = 200, .size = 10}, {.status = 404}};
  CHECK(judge({0, 90, 10, 0}, objects, 100) == ok);
  CHECK(judge({0, 91, 10, 0}, objects, 100) == invalid);
  CHECK(judge({0, UINT64_MAX, 2, 0}, objects, 100) == invalid);
  CHECK(judge({0, 0, 0, 1}, objects, 100) == invalid);
  CHECK(judge({0, 0, max_read_bytes + 1, 0}, objects, UINT32_MAX) == invalid);
  CHECK(judge({0, 0, 1, 2}, objects, 100) == invalid);
  CHECK(judge({99, 0, 1, 1}, objects, 100) == no_object);
  CHECK(judge({1, 0, 10, 0}, objects, 100) == out_of_range);
  CHECK(judge({UINT64_MAX, 0, 2, 0}, objects, 100) == out_of_range);
  CHECK(believe(ok, out_of_range) == failed);
  CHECK(believe(ReadStatus{7}, ok) == failed);
}

TEST_CASE("a version is not read from a store that ignores the condition or the range") {
  TestServer server;
  REQUIRE(server.send("PUT", "/bucket").ok());
  REQUIRE(server.send("PUT", "/bucket/key", "0123").ok());
  const auto ignoring = [&](const char* name) -> Fetch {
    return [&, name](Request request) {
      request.headers.remove(name);
      return server.send(request, "");
    };
  };
  const ObjectState state = look_up(ignoring("range"), named("key"));
  CHECK(state.size == 4);
  std::string bytes = "..";
  CHECK(read_version(ignoring("range"), named("key"), state, 2, bytes) == failed);
  REQUIRE(server.send("PUT", "/bucket/key", "abcd").ok());
  CHECK(read_version(ignoring("if-match"), named("key"), state, 2, bytes) == changed);
  CHECK(bytes == "..");
}

TEST_CASE("without the feature, a batch falls back if it may, and a queue is declined") {
  ListeningServer server;
  REQUIRE(server.send("PUT", "/bucket").ok());
  REQUIRE(server.send("PUT", "/bucket/key", "0123").ok());
  const Paths paths;
  ClientOptions options{.endpoint = server.url(), .credentials = [] { return test_credentials; }};
  std::string buffer = ".....";
  const BatchCall call{{named("key"), named("none")}, {{2, 0, 2, 0}, {3, 2, 2, 0}, {0, 2, 1, 1}, {0, 4, 1, 0}}, buffer};
  const BatchResult result = Client(options, paths).read_batch(call);
  CHECK(result.statuses == Statuses{ok, out_of_range, no_object, ok});
  CHECK(result.fell_back);
  CHECK(buffer == "23..0");
  CHECK_THROWS_WITH(Client(options, paths).open_queue({call.objects, buffer}), "no RDMA: there is no RDMA device");
  options.fallback = false;
  CHECK_THROWS_WITH(Client(options, paths).read_batch(call), "no RDMA: there is no RDMA device");
}

TEST_SUITE("fabric" * doctest::skip()) {
  TEST_CASE_FIXTURE(ReadsRig, "a batch fills the destinations of its good reads, and nothing else") {
    SUBCASE("over DC") { options.allow_rc = false; }
    SUBCASE("over RC") { options.allow_dc = false; }
    REQUIRE(send("PUT", "/bucket/empty").ok());
    REQUIRE(send("PUT", "/bucket/a/b", "x").ok());
    const std::vector<ObjectName> objects = {named("data"),
                                             named("none"),
                                             named("empty"),
                                             {.bucket = "bucket", .key = "data", .if_match = "\"other\""},
                                             {.bucket = "bucket/a", .key = "b"}};
    const std::vector<Read> reads = {{7, 1, 9, 0},
                                     {0, 10, 1, 1},
                                     {0, 11, 1, 2},
                                     {0, 12, 1, 3},
                                     {0, 13, 1, 4},
                                     {0, 14, 0, 0},
                                     {8, 15, 5, 0},
                                     {5, 100, max_read_bytes, 0},
                                     {1 << 20, 2 << 20, max_read_bytes, 0}};
    std::string expected = buffer;
    for (const size_t i : {0, 6, 7, 8})
      expected.replace(reads[i].at(), reads[i].length(), data, reads[i].offset(), reads[i].length());

    const BatchResult result = client().read_batch({objects, reads, buffer, soon()});
    CHECK(result.statuses == Statuses{ok, no_object, out_of_range, no_object, no_object, invalid, ok, ok, ok});
    CHECK((buffer == expected));
    CHECK(result.objects[0].etag == send("HEAD", "/bucket/data").headers.get("etag"));
    std::vector<int> codes;
    for (const ObjectState& state : result.objects) codes.push_back(state.status);
    CHECK(codes == std::vector{200, 404, 200, 412, 400});
  }

  TEST_CASE_FIXTURE(ReadsRig, "reads that lie near each other share a request to the store") {
    std::vector<Read> reads;
    for (uint64_t i = 0; i < max_batch_reads; ++i) reads.emplace_back(i * 7 % max_batch_reads * 1024, i * 16, 16, 0);
    CHECK(client().read_batch({{named("data")}, reads, buffer, soon()}).statuses == Statuses(reads.size(), ok));
    CHECK(std::ranges::all_of(reads, [&](const Read& read) { return holds(read); }));
    CHECK(store().gets == 3);  // The look-up, and one for each MiB.
  }

  TEST_CASE("a gateway has eight requests of a batch in flight, both to look up and to read") {
    // It answers only when eight requests are waiting.
    struct Crowded : Handler {
      explicit Crowded(Handler& service) : inner(service) {}
      std::unique_ptr<Exchange> begin(Request request) override {
        if (request.method == "GET") {
          const size_t group_end = (arrivals++ / 8 + 1) * 8;
          if (!alone && !eventually([&] { return arrivals >= group_end; })) alone = true;
        }
        return inner.begin(std::move(request));
      }
      Handler& inner;
      std::atomic<size_t> arrivals = 0;
      std::atomic<bool> alone = false;
    };
    TestServer upstream;
    Crowded crowded(upstream.service);
    const http::Socket back("127.0.0.1:0"), front("127.0.0.1:0");
    const http::Listener upstream_listener(back, crowded, error_page);
    RdmaServer gateway(make_upstream_store("http://127.0.0.1:" + back.port(), test_credentials, ""));
    const http::Listener gateway_listener(front, gateway.service, error_page);

    std::string buffer(16, '.');
    BatchCall call{.objects = std::vector(16, named("key")), .buffer = buffer};
    for (uint32_t i = 0; i < 16; ++i) call.reads.emplace_back(i % 3, i, 1, i);
    Client client({.endpoint = "http://127.0.0.1:" + front.port(),
                   .credentials = [] { return test_credentials; },
                   .fallback = false,
                   .patience = std::chrono::seconds(120)},
                  gateway.paths);
    CHECK(client.read_batch(call).statuses == Statuses(16, ok));
    CHECK(buffer == "oldoldoldoldoldo");
    CHECK(crowded.arrivals == 32);
    CHECK(!crowded.alone);
  }

  TEST_CASE_FIXTURE(ReadsRig, "a store's failure spoils only its own reads") {
    store().watch([](const Request& get) {
      if (get.key() == "none" || (get.key() == "key" && get.headers.has("if-match"))) throw Failure("it is down");
    });
    const std::vector<Read> reads = {{0, 0, 2, 0}, {0, 2, 2, 1}, {2, 4, 2, 0}, {0, 6, 2, 2}};
    const BatchResult result =
        client().read_batch({{named("data"), named("key"), named("none")}, reads, buffer, soon()});
    CHECK(result.statuses == Statuses{ok, failed, ok, no_object});
    CHECK(result.objects[2].status == 503);
    CHECK(buffer.substr(0, 8) == data.substr(0, 2) + ".." + data.substr(2, 2) + "..");
  }

  TEST_CASE_FIXTURE(ReadsRig, "a call that needs two requests delivers one version") {
    std::vector<Read> reads;
    for (uint64_t i = 0; i <= max_batch_reads; ++i) reads.emplace_back(i, i, 1, 0);
    Statuses expected(reads.size(), ok);
    size_t replace_at = 0;
    SUBCASE("replaced between the requests") {
      replace_at = 3;
      expected.back() = changed;
    }
    SUBCASE("replaced after the first look-up") {
      replace_at = 2;
      expected.assign(reads.size(), changed);
    }
    store().watch([&](const Request&) {
      if (store().gets == replace_at) send("PUT", "/bucket/data", noise(4096, 2));
    });
    CHECK(client().read_batch({{named("data")}, reads, buffer, soon()}).statuses == expected);
  }

  TEST_CASE_FIXTURE(ReadsRig, "a call whose names do not fit one message is split") {
    BatchCall call{.buffer = buffer, .deadline = soon()};
    std::string expected;
    for (uint32_t i = 0; i < 100; ++i) {
      call.objects.push_back(named(std::string(1000, 'k') + std::to_string(i)));
      expected += static_cast<char>(i);
      REQUIRE(send("PUT", "/bucket/" + call.objects[i].key, expected.substr(i)).ok());
      call.reads.emplace_back(0, i, 1, i);
    }
    CHECK(client().read_batch(call).statuses == Statuses(100, ok));
    CHECK(buffer.substr(0, 100) == expected);
  }

  TEST_CASE_FIXTURE(ReadsRig, "neither a batch nor a queue reaches an address that is not allowed") {
    instance.allowed = {Subnet::parse("2001:db8:ffff::/48").value()};
    const doctest::Contains why("unreachable");
    CHECK_THROWS_WITH(client().read_batch({{named("key")}, {{0, 0, 3, 0}}, buffer, soon()}), why);
    CHECK_THROWS_WITH(client().open_queue({.objects = {named("key")}, .buffer = buffer, .deadline = soon()}), why);
    CHECK(buffer.substr(0, 3) == "...");
  }
}
