// What an embedding program is told about a request, and what becomes of its own mistakes.
#include <sys/mman.h>

#include "base/message.hpp"
#include "client/moody_store.hpp"
#include "client/pair.hpp"

namespace objwire::test {
namespace {

constexpr const char* kKeyHeader = "x-amz-server-side-encryption-customer-key";

// Its one object is 4 MiB of 'x'. The pages that it lends cannot be registered.
class Unlendable final : public ObjectReader {
 public:
  explicit Unlendable(std::atomic<int>& loans) : loans_(loans) {}
  const ObjectInfo& info() const override { return info_; }
  Result<void> read(std::uint64_t, MutableBytes to) override {
    std::ranges::fill(to, std::byte{'x'});
    return {};
  }
  std::optional<Loan> lend(Range range) override {
    ++loans_;
    void* pages = mmap(nullptr, range.length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const std::shared_ptr<void> owner(pages, [range](void* start) { munmap(start, range.length); });
    return Loan{{static_cast<const std::byte*>(pages), range.length}, owner};
  }

 private:
  ObjectInfo info_{.size = 4 * kMiB, .etag = "\"1\""};
  std::atomic<int>& loans_;
};

class Curious final : public MoodyStore {
 public:
  Curious() : MoodyStore({}) {}
  Result<std::unique_ptr<ObjectReader>> open(Name) override { return std::make_unique<Unlendable>(loans); }
  Result<std::shared_ptr<Storage>> for_request(const RequestContext& context) override {
    const std::lock_guard lock(mutex);
    seen = context;
    cancelled = context.cancelled();
    if (context.version_id == "gone") return s3_error(404, "NoSuchVersion", "It has gone.");
    return nullptr;
  }
  StorageFeatures features() const override { return offered; }

  StorageFeatures offered;
  std::atomic<int> loans = 0;
  std::mutex mutex;
  RequestContext seen;
  bool cancelled = true;
};

}  // namespace

TEST_CASE("a store sees each request's context, and gets versions and keys only if it says that it can use them") {
  Pair pair(kHttp.rdma);
  const auto store = std::make_shared<Curious>();
  pair.config.storage = store;
  pair.restart();
  const GetRequest versioned{.name = {"bucket", "k"}, .version_id = "v1"};
  const GetRequest encrypted{.name = {"bucket", "k"}, .headers = {{kKeyHeader, "a2V5"}}};
  CHECK(failure(pair.client(kHttp).head(versioned)).status == 404);
  CHECK(failure(pair.client(kHttp).head(encrypted)).status == 501);

  store->offered = {.versions = true, .customer_keys = true};
  pair.restart();
  Client client = pair.client(kHttp);
  CHECK(failure(client.head({.name = {"bucket", "k"}, .version_id = "gone"})).status == 404);
  const Report report = must(client.head({.name = versioned.name, .version_id = "v1", .headers = encrypted.headers}));
  const std::lock_guard lock(store->mutex);
  CHECK(store->seen.access_key == "id");
  CHECK(store->seen.operation == "HeadObject");
  CHECK(store->seen.version_id == "v1");
  CHECK(store->seen.request_id == find_header(report.headers, "x-amz-request-id"));
  CHECK(find_header(store->seen.headers, kKeyHeader) == "a2V5");
  CHECK(store->seen.timeout == pair.config.timeout);
  CHECK(!store->cancelled);
}

TEST_CASE("a session token goes to the callback for it") {
  Pair pair(kHttp.rdma);
  pair.account.credentials.session_token = "token";
  pair.config.find_account = [](const std::string&) { return std::optional<Account>(); };
  pair.config.find_session_account = [&](const std::string& key, const std::string& token) {
    return key == "id" && token == "token" ? std::optional(pair.account) : std::nullopt;
  };
  pair.restart();
  CHECK(pair.client(kHttp).list({"bucket"}));
}

TEST_CASE("an exception from the observer is logged, and the server goes on") {
  Pair pair(kHttp.rdma);
  std::atomic<int> lines = 0;
  pair.config.observe = [](const RequestRecord&) { throw std::runtime_error("broken"); };
  pair.config.log = [&](const std::string& line) { lines += line.ends_with("broken"); };
  pair.restart();
  for (int i = 0; i < 2; ++i) CHECK(pair.client(kHttp).list({"bucket"}));
  pair.finish();
  CHECK(lines == 2);
}

TEST_CASE("pages that the card refuses are copied, reported once, and not asked for again" *
          doctest::test_suite("nic")) {
  Pair pair;
  const auto store = std::make_shared<Curious>();
  std::atomic<int> lines = 0;
  pair.config.storage = store;
  pair.config.log = [&](const std::string&) { ++lines; };
  pair.restart();
  std::string bytes(4 * kMiB, '-');
  Client client = pair.client(kDc);
  for (int i = 0; i < 3; ++i) CHECK(must(client.get({{"bucket", "k"}}, buffer_of(bytes))).rdma_bytes == bytes.size());
  CHECK(bytes.find_first_not_of('x') == bytes.npos);
  CHECK(store->loans == 1);
  CHECK(lines == 1);
}

}  // namespace objwire::test
