// The server keeps the protocol's rules, and its limits, whatever its storage does.
#include "base/calendar.hpp"
#include "client/pair.hpp"
#include "http/connection.hpp"
#include "http/socket.hpp"

namespace objwire::test {
namespace {

// Passes on the first MiB of every read and write, and then fails. A shorter write fails at its commit.
class FailsLate final : public ObjectReader, public ObjectWriter {
 public:
  explicit FailsLate(Error error) : error_(std::move(error)) {}
  const ObjectInfo& info() const override { return info_; }
  Result<void> read(std::uint64_t offset, MutableBytes to) override {
    std::ranges::fill(to, std::byte{'x'});
    return offset < kMiB ? Result<void>() : error_;
  }
  Result<void> append(Bytes bytes) override { return (written_ += bytes.size()) <= kMiB ? Result<void>() : error_; }
  Result<void> commit(const ObjectInfo&, const Precondition&) override { return error_; }

 private:
  Error error_;
  ObjectInfo info_{.size = 3 * kMiB,
                   .etag = "\"1\"",
                   .headers = {{"x-amz-rdma-reply", "200"}, {"content-length", "1"}, {"x-amz-meta-a", "b\r\nc: d"}}};
  std::uint64_t written_ = 0;
};

class FailingStore final : public Storage {
 public:
  using Name = const ObjectName&;
  using Text = const std::string&;
  using Writer = Result<std::unique_ptr<ObjectWriter>>;
  explicit FailingStore(Error error) : error_(std::move(error)) {}
  Result<std::unique_ptr<ObjectReader>> open(Name) override { return std::make_unique<FailsLate>(error_); }
  Writer create(Name) override { return std::make_unique<FailsLate>(error_); }

  Result<void> create_bucket(Text) override { return error_; }
  Result<void> find_bucket(Text) override { return error_; }
  Result<void> remove_bucket(Text) override { return error_; }
  Result<std::vector<BucketInfo>> list_buckets() override { return error_; }
  Result<void> remove(Name) override { return error_; }
  Result<Listing> list(Text, const ListQuery&) override { return error_; }
  Result<std::string> create_upload(Name, const Headers&) override { return error_; }
  Result<UploadInfo> find_upload(Name, Text) override { return error_; }
  Result<std::vector<UploadInfo>> list_uploads(Text, Text, const Headers::value_type&, std::size_t) override {
    return error_;
  }
  Writer create_part(Name, Text, std::uint32_t) override { return error_; }
  Result<std::vector<PartInfo>> list_parts(Name, Text) override { return error_; }
  Result<void> complete_upload(Name, Text, const std::vector<PartInfo>&, const ObjectInfo&,
                               const Precondition&) override {
    return error_;
  }
  Result<void> abort_upload(Name, Text) override { return error_; }

 private:
  Error error_;
};

// The status of the first request for an object. The client is stopped there, before it can try again.
int first_status(const Error& error, bool get, std::size_t size) {
  std::promise<int> status;
  std::once_flag first;
  Pair pair;
  pair.config.storage = std::make_shared<FailingStore>(error);
  pair.config.observe = [&](const RequestRecord& record) {
    if (record.name.key == "k") std::call_once(first, [&] { status.set_value(record.status); });
  };
  pair.restart();
  Client client = pair.client(kDc);
  std::string bytes(size, '\0');
  auto answered = status.get_future();
  const auto await = [&](auto call) {
    REQUIRE(answered.wait_for(std::chrono::minutes(1)) == std::future_status::ready);
    call.cancel();
    CHECK(!call.wait());
  };
  get ? await(must(client.start_get({{"bucket", "k"}}, buffer_of(bytes))))
      : await(must(client.start_put({{"bucket", "k"}}, buffer_of(bytes))));
  return answered.get();
}

}  // namespace

TEST_CASE("after the window has been accessed, no error of the storage says otherwise" * doctest::test_suite("nic")) {
  struct Row {
    int stored, get, put;
    const char* code = "Any";
  };
  for (const Row& row :
       {Row{403, 500, 409}, Row{404, 500, 409}, Row{412, 500, 412}, Row{416, 500, 416}, Row{304, 500, 500},
        Row{200, 500, 500}, Row{0, 500, 500}, Row{503, 503, 503}, Row{501, 500, 500, "RDMANotSupported"}}) {
    INFO(row.stored);
    const Error error{ErrorKind::s3, "late", row.stored, row.code};
    CHECK(first_status(error, true, 3 * kMiB) == row.get);
    CHECK(first_status(error, false, 3 * kMiB) == row.put);
    CHECK(first_status(error, false, 100) == row.put);
  }
}

TEST_CASE("a storage's headers cannot forge a reply or break a response") {
  Pair pair(kHttp.rdma);
  pair.config.storage = std::make_shared<FailingStore>(Error{});
  pair.restart();
  std::string bytes(100, '\0');
  must(pair.client(kHttp).get({.name = {"bucket", "k"}, .range = Range{0, 100}}, buffer_of(bytes)));
  CHECK(bytes == std::string(100, 'x'));
}

TEST_CASE("a request that the server itself is slow with keeps its place, and a crowd is refused") {
  Pair pair(kHttp.rdma);
  pair.config.max_connections = 1;
  pair.restart();
  Client client = pair.client(kHttp);
  std::string bytes = "data";
  pair.hold();
  auto held = must(client.start_put({{"bucket", "held"}}, buffer_of(bytes)));
  pair.await_held();
  // Were each to wait for a place in turn, they would need twice this time.
  const Deadline deadline = Deadline::after(std::chrono::seconds(50));
  http::Connector connector(must(http::Address::parse(pair.config.listen)));
  std::vector<http::Connection> crowd;
  for (int count = 0; count < 100; ++count) crowd.emplace_back(must(connector.connect(deadline)));
  for (http::Connection& connection : crowd) CHECK(must(connection.receive_response(false, deadline)).status == 503);
  pair.release();
  CHECK(held.wait());
}

TEST_CASE("an old upload expires unless it has a recent part") {
  Pair pair(kHttp.rdma);
  Storage& storage = *pair.config.storage;
  const auto upload = [&](const char* key, WallTime part_time) {
    const std::string id = must(storage.create_upload({"bucket", key}, {}));
    must(must(storage.create_part({"bucket", key}, id, 1))->commit({.key = key, .modified = part_time}, nullptr));
  };
  // The keys are visited in this order.
  upload("active", wall_time() + std::chrono::hours(1));
  upload("idle", wall_time());
  std::promise<std::string> expired;
  pair.config.observe = [&](const RequestRecord& record) { expired.set_value(record.name.key); };
  pair.config.upload_expiry = std::chrono::seconds(1);
  pair.restart();
  auto key = expired.get_future();
  REQUIRE(key.wait_for(std::chrono::minutes(1)) == std::future_status::ready);
  pair.finish();
  CHECK(key.get() == "idle");
  CHECK(must(storage.list_uploads("bucket", "", {}, 9)).size() == 1);
}

}  // namespace objwire::test
