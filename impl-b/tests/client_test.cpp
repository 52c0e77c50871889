// The client's verification and retries, against a server that a test makes misbehave.
#include "client/client.hpp"

#include "uploading.hpp"

using namespace b;
using namespace std::chrono_literals;

namespace {

/// Lets a test change or refuse each request, and change each answer. Both hooks run under `mutex`.
struct Hooks {
  struct Hooked : Exchange {
    Hooked(Hooks& owner, std::unique_ptr<Exchange> exchange) : hooks(owner), inner(std::move(exchange)) {}
    bool write(std::string_view bytes) override { return inner->write(bytes); }
    Response finish() override {
      Response response = inner->finish();
      const std::lock_guard lock(hooks.mutex);
      if (hooks.after) hooks.after(response);
      return response;
    }
    Hooks& hooks;
    std::unique_ptr<Exchange> inner;
  };

  std::unique_ptr<Exchange> pass(Request request, Handler& to) {
    const std::lock_guard lock(mutex);
    if (before) before(request);
    return std::make_unique<Hooked>(*this, to.begin(std::move(request)));
  }
  void set(std::function<void(Request&)> on_request, std::function<void(Response&)> on_response = nullptr) {
    const std::lock_guard lock(mutex);
    before = std::move(on_request);
    after = std::move(on_response);
  }

  std::mutex mutex;
  std::function<void(Request&)> before;
  std::function<void(Response&)> after;
};

struct HookedStore : Store, Hooks {
  std::unique_ptr<Exchange> begin(Request request) override { return pass(std::move(request), *inner); }
  void check_destination(const Request& put) override { inner->check_destination(put); }
  std::unique_ptr<Store> inner = make_memory_store(1 << 20);
};

struct HookedFront : Handler, Hooks {
  explicit HookedFront(Handler& service) : inner(service) {}
  std::unique_ptr<Exchange> begin(Request request) override { return pass(std::move(request), inner); }
  Handler& inner;
};

struct ClientRig : TestServer {
  ClientRig() : TestServer(std::make_unique<HookedStore>()) { REQUIRE(send("PUT", "/bucket").ok()); }

  void use_rdma() {
    paths = open_paths({});
    instance.fabric = std::make_unique<Fabric>(std::move(verbs::open_devices({}).at(0)));
    options.fallback = false;
  }
  HookedStore& store() { return static_cast<HookedStore&>(*instance.store); }
  Stored put(std::string_view checksum = default_checksum) {
    const auto reader = [&](uint64_t offset, uint64_t length) { return std::span(payload).subspan(offset, length); };
    return Client(options, paths).put(call, payload.size(), reader, checksum);
  }
  std::string get(bool verify = true) {
    std::string buffer(100, '.');
    buffer.resize(Client(options, paths).get(call, {.verify = verify}, buffer).tally.bytes());
    return buffer;
  }
  std::string download() {
    std::string buffer(7, '.'), all;
    Client(options, paths).download(call, true, buffer, [&](std::string_view bytes) { all += bytes; });
    return all;
  }
  void upload_unequal_parts(const std::string& name, const std::string& type) {
    TestUpload upload(*this, name, type);
    upload.add(1, payload.substr(0, 3));
    upload.add(2, payload.substr(3, 18));
    upload.add(3, payload.substr(21));
    REQUIRE(upload.complete().ok());
  }

  /// Turns the payload's "z" into "Z" as it leaves the store.
  static void corrupt(Response& response) {
    std::string body = body_of(response);
    std::ranges::replace(body, 'z', 'Z');
    response.body = source_of(body);
  }
  /// Whole, in ranges and as a stream, the stored object passes if it is sound and fails if it is not.
  void check_verification(const std::function<void(Response&)>& dialect = [](Response&) {}) {
    const doctest::Contains mismatch("do not match its stored");
    for (const uint64_t part_size : {1000, 10}) {
      options.part_size = part_size;
      store().set(nullptr, dialect);
      CHECK(get() == payload);
      CHECK(download() == payload);
      store().set(nullptr, [&](Response& response) {
        dialect(response);
        corrupt(response);
      });
      CHECK_THROWS_WITH(get(), mismatch);
      CHECK_THROWS_WITH(download(), mismatch);
      CHECK(get(false) != payload);
    }
    store().set(nullptr);
  }

  /// The server throttles every request for two seconds, from the first.
  void check_slowdown() {
    front.set([end = std::optional<Clock::time_point>()](Request&) mutable {
      if (!end) end = Clock::now() + 2s;
      if (Clock::now() < *end) throw S3Error(503, "SlowDown", "Wait.");
    });
    CHECK(std::string(put().path()) == (paths.empty() ? "http" : "rdma"));
    CHECK(read("/bucket/key") == payload);
  }
  /// Each error comes once to a PUT and once to a GET.
  void check_transient_errors() {
    for (const S3Error& error :
         {S3Error(429, "Any", ""), S3Error(400, "RequestTimeout", ""), S3Error(500, "InternalError", "")}) {
      CAPTURE(error.code);
      front.set([error, seen = std::set<std::string>{"POST", "HEAD"}](Request& request) mutable {
        if (seen.insert(request.method).second) throw error;
      });
      CHECK(put().bytes() == payload.size());
      CHECK(get() == payload);
    }
  }

  std::string payload = "abcdefghijklmnopqrstuvwxyz";
  Call call{"bucket", "key"};
  std::atomic<int> count = 0;  ///< For a hook's use.
  HookedFront front{service};
  http::Socket socket{"127.0.0.1:0"};
  http::Listener listener{socket, front, error_page};
  Paths paths;
  ClientOptions options{.endpoint = "http://127.0.0.1:" + socket.port(),
                        .credentials = [] { return test_credentials; }};
};

}  // namespace

TEST_CASE_FIXTURE(ClientRig, "what a put stores, whole or in parts, a get verifies") {
  for (const auto name : checksum_names) {
    for (const uint64_t part_size : {1000, 13, 10}) {
      if (name == "md5" && part_size == 1000) continue;  // S3 does not keep it.
      INFO(name, " in parts of ", part_size);
      options.part_size = part_size;
      put(name);
      check_verification();
    }
  }
  payload.clear();
  put();
  CHECK(get().empty());
  CHECK(download().empty());
}

TEST_CASE_FIXTURE(ClientRig, "a get verifies unequal parts, and each form of stored checksum") {
  upload_unequal_parts("crc32", "FULL_OBJECT");
  check_verification();
  const auto untyped = [](Response& response) {
    response.headers.remove(checksum_type_header);
    if (const auto value = response.headers.get("x-amz-checksum-crc32"))
      response.headers.set("x-amz-checksum-crc32", value->substr(0, value->find('-')));
  };
  check_verification(untyped);
  upload_unequal_parts("crc32", "COMPOSITE");
  check_verification();
  check_verification(untyped);
  put("md5");
  check_verification(
      [&](Response& response) { response.headers.add("Content-MD5", to_base64(digest_of("md5", payload))); });
}

TEST_CASE_FIXTURE(ClientRig, "an object that cannot be verified is delivered") {
  upload_unequal_parts("sha256", "COMPOSITE");
  SUBCASE("no checksum") { REQUIRE(send("PUT", "/bucket/key", payload).ok()); }
  SUBCASE("partNumber is ignored") {
    store().set([](Request& request) { request.query.erase("partNumber"); });
  }
  SUBCASE("partNumber is refused") {
    store().set([](Request& request) {
      if (request.query.contains("partNumber")) throw S3Error(501, "NotImplemented", "No.");
    });
  }
  CHECK(get() == payload);
  CHECK(download() == payload);
}

TEST_CASE_FIXTURE(ClientRig, "a download starts again if the object is replaced before its checksum is known") {
  put();
  front.set([&](Request& request) {
    // The first request is a HEAD. The second is a GET of another version, which takes a third to find its checksum.
    const int number = ++count;
    if (number == 2) send("PUT", "/bucket/key", "the one in between");
    if (number == 3 && request.method == "HEAD") send("PUT", "/bucket/key", "the newer one");
  });
  CHECK(download() == "the newer one");
}

TEST_CASE_FIXTURE(ClientRig, "a payload of unknown size is stored whole") {
  for (const uint64_t part_size : {27, 26, 13, 10}) {
    options.part_size = part_size;
    const auto reader = [&](uint64_t offset, uint64_t length) {
      return std::span(payload).subspan(offset, std::min(length, payload.size() - offset));
    };
    CHECK(Client(options, paths).put(call, std::nullopt, reader).bytes() == payload.size());
    CHECK(read("/bucket/key") == payload);
    REQUIRE(send("DELETE", "/bucket/key").ok());
  }
}

TEST_CASE_FIXTURE(ClientRig, "every request of an upload says who pays, and only the first has the metadata") {
  options.part_size = 10;
  call.headers = {{{"X-Amz-Request-Payer", "requester"}, {"x-amz-expected-bucket-owner", "1"}, {"x-amz-meta-a", "b"}}};
  store().set([&](Request& request) {
    if (request.headers.has("x-amz-request-payer") && request.headers.has("x-amz-expected-bucket-owner") &&
        request.headers.has("x-amz-meta-a") == request.query.contains("uploads"))
      ++count;
    request.headers.remove("x-amz-expected-bucket-owner");
  });
  put();
  CHECK(count == 5);
}

TEST_CASE("the pauses between attempts are random, outlast two seconds, and have a cap") {
  std::set<Clock::duration> totals;
  for (int round = 0; round < 100; ++round) {
    Clock::duration total{};
    for (int failed = 1; failed < ClientOptions().max_attempts; ++failed) total += back_off(failed);
    totals.insert(total);
    CHECK(back_off(1000) <= 20s);
  }
  CHECK(totals.size() > 1);
  CHECK(*totals.begin() >= 3150ms);
  CHECK(*totals.rbegin() <= 6300ms);
}

TEST_CASE_FIXTURE(ClientRig, "a plain request rides out a slowdown") { check_slowdown(); }

TEST_CASE_FIXTURE(ClientRig, "a plain request is retried after a transient error") { check_transient_errors(); }

TEST_CASE_FIXTURE(ClientRig, "a client makes no more attempts than it may, and one at a lasting error") {
  options.max_attempts = 3;
  for (const int status : {503, 403, 507}) {
    count = 0;
    front.set([&, status](Request&) {
      ++count;
      throw S3Error(status, "Any", "a\x1b[2J");
    });
    CHECK_THROWS_WITH(get(), doctest::Contains((std::to_string(status) + ": Any: a\\x1b[2J").c_str()));
    CHECK(count == (status == 503 ? 3 : 1));
  }
}

TEST_CASE_FIXTURE(ClientRig, "an error in the 200 of a Complete is retried if it is transient") {
  options.part_size = 10;
  const auto fail_once = [&](const char* code) {
    count = 0;
    front.set(nullptr, [&, code](Response& response) {
      if (++count == 5) response = error_response({200, code, "Failed."});  // After the start and three parts.
    });
  };
  fail_once("InternalError");
  const Stored stored = put();
  CHECK(stored.etag == send("HEAD", "/bucket/key").headers.get("etag"));
  CHECK(count == 6);
  CHECK(read("/bucket/key") == payload);
  fail_once("InvalidPart");
  CHECK_THROWS_WITH(put(), doctest::Contains("InvalidPart"));
}

TEST_SUITE("fabric" * doctest::skip()) {
  TEST_CASE_FIXTURE(ClientRig, "a get by RDMA is verified") {
    use_rdma();
    put();
    check_verification();
    upload_unequal_parts("crc32c", "COMPOSITE");
    check_verification();
  }

  TEST_CASE_FIXTURE(ClientRig, "a token request rides out a slowdown") {
    use_rdma();
    check_slowdown();
  }

  TEST_CASE_FIXTURE(ClientRig, "a token request is retried after a transient error") {
    use_rdma();
    check_transient_errors();
  }
}
