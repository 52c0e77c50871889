// HEAD, listing and deleting; checksums; streams; and calls in parallel.
#include <sys/resource.h>

#include <thread>

#include "base/digest.hpp"
#include "base/message.hpp"
#include "client/pair.hpp"

namespace objwire::test {
namespace {

const ObjectName kObject{"bucket", "key"};
constexpr std::uint64_t kPart = 5 * kMiB;

// Memory that counts how much of it the CPU has read.
class Counted final : public MemoryKind {
 public:
  Result<void> copy_to_host(const void* from, MutableBytes to) const override {
    copied += to.size();
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
    return {};
  }
  Result<void> copy_from_host(Bytes from, void* to) const override {
    std::ranges::copy(from, static_cast<std::byte*>(to));
    return {};
  }
  Result<std::optional<DmaBuf>> dma_buf(const void*, std::uint64_t) const override { return std::nullopt; }

  mutable std::atomic<std::uint64_t> copied = 0;
};

Source stream_of(const std::string& bytes) {
  const auto next = [&bytes, at = std::size_t{0}](MutableBytes to) mutable -> Result<std::size_t> {
    const std::size_t count =
        bytes.copy(reinterpret_cast<char*>(to.data()), std::min<std::size_t>(to.size(), 99999), at);
    at += count;
    return count;
  };
  return {.read_next = next};
}

std::string download(Client& client, const GetRequest& request, Report* report = nullptr) {
  std::string bytes;
  const Report got = must(client.get(request, [&](Bytes piece) {
    bytes += text_of(piece);
    return Result<void>();
  }));
  if (report) *report = got;
  return bytes;
}

}  // namespace

TEST_CASE("HEAD, listing and deleting see the same objects") {
  Pair pair(kHttp.rdma);
  Client client = pair.client(kHttp);
  std::string bytes = "12345";
  const std::vector<std::string> keys{"a b+c%", "d/1", "d/2", "\xc3\xa9\x01"};
  for (const std::string& key : keys) must(client.put({{"bucket", key}, {{"x-amz-meta-m", "v"}}}, buffer_of(bytes)));

  const Report head = must(client.head({{"bucket", keys[0]}}));
  CHECK(head.object_size == 5);
  CHECK(find_header(head.headers, "x-amz-meta-m") == "v");
  std::vector<std::string> listed;
  ListRequest request{.bucket = "bucket", .delimiter = "/", .limit = 1};
  do {
    const ListPage page = must(client.list(request)).page;
    for (const ObjectInfo& object : page.objects) {
      listed.push_back(object.key);
      CHECK(object.etag == head.etag);
      CHECK(object.size == 5);
      CHECK(object.modified > std::chrono::sys_seconds());
    }
    listed.insert(listed.end(), page.common_prefixes.begin(), page.common_prefixes.end());
    request.continuation = page.continuation;
  } while (!request.continuation.empty());
  CHECK(listed == std::vector<std::string>{keys[0], "d/", keys[3]});

  // The result of a temporary call is a copy.
  const Result<Report>& removed = must(client.start_remove({{"bucket", keys[0]}})).wait();
  CHECK(removed);
  CHECK(failure(client.head({{"bucket", keys[0]}})).cause() == ErrorCause::no_such_key);
  CHECK(failure(client.list({"absent"})).cause() == ErrorCause::no_such_bucket);
  CHECK(failure(client.head({{"bucket", "forbidden"}})).cause() == ErrorCause::access_denied);
  CHECK(failure(client.get({{"bucket", "d/1"}}, Buffer{bytes.data(), 2})).cause() == ErrorCause::buffer_too_small);
}

TEST_CASE("a stream of unknown size is stored whole, wherever it ends") {
  Pair pair(kHttp.rdma);
  Client client = pair.client(kHttp, {.part_size = kPart, .parallel = 2});
  for (const std::uint64_t size : {std::uint64_t{0}, std::uint64_t{1}, kPart, 2 * kPart, 2 * kPart + 1}) {
    const std::string bytes = pattern(size, size);
    CHECK(must(client.put({kObject}, stream_of(bytes))).object_size == size);
    CHECK(download(client, {.name = kObject, .verify = true}) == bytes);
  }
}

TEST_SUITE_BEGIN("nic");

TEST_CASE("with the caller's checksum, or none, a PUT by RDMA does not read its buffer") {
  Pair pair;
  Client client = pair.client(kDc, {.part_size = kPart});
  const Counted memory;
  for (const std::uint64_t size : {kMiB, 2 * kPart + 1}) {
    std::string bytes = pattern(size, 2);
    const Buffer buffer{bytes.data(), size, &memory};
    const std::string right = to_base64(digest_of(Checksum::crc32c, bytes));
    CHECK(must(client.put({.name = kObject, .checksum = Checksum::none}, buffer)).rdma_bytes == size);
    CHECK(must(client.put({.name = kObject, .checksum_value = right}, buffer)).rdma_bytes == size);
    CHECK(memory.copied == 0);
    Report report;
    CHECK(download(client, {.name = kObject, .verify = true}, &report) == bytes);
    CHECK(report.verified);
    const auto wrong = client.put({.name = kObject, .checksum_value = "AAAAAA=="}, buffer_of(bytes));
    CHECK(failure(wrong).cause() == ErrorCause::checksum_mismatch);
    CHECK(failure(client.put({.name = kObject, .checksum_value = "AA=="}, buffer)).kind == ErrorKind::invalid_argument);
  }
}

TEST_CASE("ranges and parts run at once, on both devices, and are delivered in order on the caller's thread") {
  Pair pair;
  // The first two parts can end only if both have started.
  std::atomic<int> arrived = 0;
  std::promise<void> both;
  const std::shared_future<void> met = both.get_future().share();
  pair.config.authorize = [&](const std::string&, const std::string& operation, const ObjectName&) {
    if (operation != "UploadPart") return true;
    if (++arrived == 2) both.set_value();
    return met.wait_for(std::chrono::seconds(20)) == std::future_status::ready;
  };
  pair.restart();
  std::string bytes = pattern(5 * kPart + 3, 3);
  for (const Mode& mode : {kText, kRc}) {
    Client client = pair.client(mode, {.part_size = kPart, .parallel = 3});
    std::vector<std::thread::id> threads;
    const CallOptions options{
        .progress = [&](std::uint64_t, std::uint64_t) { threads.push_back(std::this_thread::get_id()); }};
    CHECK(must(client.put({kObject}, buffer_of(bytes), options)).rdma_bytes == bytes.size());
    std::string copy(bytes.size(), '-');
    CHECK(must(client.get({.name = kObject, .verify = true}, buffer_of(copy), options)).rdma_bytes == bytes.size());
    CHECK(copy == bytes);
    CHECK(download(client, {kObject}) == bytes);
    CHECK(threads == std::vector(12, std::this_thread::get_id()));
  }

  // An account that may name only the first device loses the pieces that start from the second.
  pair.account.allowed_addresses = {"127.0.0.1"};
  std::string copy(bytes.size(), '-');
  CHECK(pair.client(kText, {.part_size = kPart}).get({kObject}, buffer_of(copy)));
  const auto spread = pair.client(kText, {.part_size = kPart, .parallel = 2}).get({kObject}, buffer_of(copy));
  CHECK(failure(spread).cause() == ErrorCause::access_denied);
}

TEST_CASE("a standing registration that is used in one direction pins its pages once") {
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_MEMLOCK, &before) == 0);
  const rlimit limit{8 * kMiB, before.rlim_max};
  REQUIRE(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  setenv("OBJWIRE_NIC_MEMLOCK", "1", 1);
  {
    Pair pair;
    Client client = pair.client(kDc);
    std::string bytes = pattern(kPart, 4);
    CHECK(client.register_buffer(buffer_of(bytes)));
    CHECK(must(client.put({kObject}, buffer_of(bytes))).rdma_bytes == kPart);
  }
  unsetenv("OBJWIRE_NIC_MEMLOCK");
  CHECK(setrlimit(RLIMIT_MEMLOCK, &before) == 0);
}

TEST_CASE("the log hook hears of requests and fallbacks, and of no secret") {
  Pair pair(kHttp.rdma);
  std::string log;
  Client client = pair.client(kText, {.log = [&](const std::string& line) { log += line + '\n'; }});
  std::string bytes = "12345";
  must(client.put({kObject}, buffer_of(bytes)));
  CHECK(log.find("PUT /bucket/key with a token: 501 after") != log.npos);
  CHECK(log.find("using HTTP: the server declined") != log.npos);
  CHECK(log.find("PUT /bucket/key: 200 after") != log.npos);
  CHECK(log.find("secret") == log.npos);
}

TEST_SUITE_END();

}  // namespace objwire::test
