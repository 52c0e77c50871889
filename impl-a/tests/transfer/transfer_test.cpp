// The two halves of the transfer layer, with nothing between them but headers.
#include "objwire/transfer.hpp"

#include "base/message.hpp"
#include "client/pair.hpp"

namespace objwire::test {
namespace {

using transfer::Answer;
using transfer::Outcome;

struct Halves {
  transfer::Selection selection(std::optional<Range> range = std::nullopt) const {
    return {object.size(), range, [this](std::uint64_t offset, MutableBytes to) {
              std::ranges::copy(bytes_of(object).subspan(offset, to.size()), to.begin());
              return Result<void>();
            }};
  }
  Answer store(const Headers& request) {
    stored.clear();
    return server.put(request, [this](Bytes piece) {
      stored += text_of(piece);
      return Result<void>();
    });
  }

  transfer::Client client = must(transfer::Client::create({.assume_support = true}));
  transfer::Server server = must(transfer::Server::create());
  std::string object = pattern(3 * kMiB + 5, 1);
  std::string buffer = std::string(4 * kMiB, '-');
  std::string stored;
};

}  // namespace

TEST_SUITE_BEGIN("nic");

TEST_CASE_FIXTURE(Halves, "an offer carries a whole object, or a range, and then gives the buffer back") {
  std::optional<Range> range;
  SUBCASE("whole") {}
  SUBCASE("ranged") { range = Range{7, 2 * kMiB}; }
  auto offer = must(client.offer_get(buffer_of(buffer), range));
  const Headers request = offer.headers();
  CHECK(transfer::Server::inspect(request).value().size == (range ? range->length : buffer.size()));
  const Answer answer = server.get(request, selection(range));
  REQUIRE(answer.kind == Answer::Kind::rdma);
  CHECK(answer.status == (range ? 206 : 200));
  const auto conclusion = must(offer.finish(answer.status, answer.headers));
  CHECK(conclusion.outcome == Outcome::done);
  CHECK(conclusion.object_size == object.size());
  CHECK(buffer.substr(0, conclusion.bytes) == (range ? object.substr(7, 2 * kMiB) : object));

  buffer.assign(buffer.size(), '-');
  CHECK(server.get(request, selection(range)).status == 500);
  CHECK(buffer.find_first_not_of('-') == buffer.npos);
  CHECK(failure(offer.finish(200, {})).kind == ErrorKind::invalid_argument);
}

TEST_CASE_FIXTURE(Halves, "an offer that is dropped cannot be written through") {
  const Headers request = must(client.offer_get(buffer_of(buffer))).headers();
  CHECK(server.get(request, selection()).kind == Answer::Kind::error);
  CHECK(buffer.find_first_not_of('-') == buffer.npos);
}

TEST_CASE_FIXTURE(Halves, "only a consistent reply for the whole payload is done") {
  const auto outcome = [&](int status, const Headers& headers) {
    return must(must(client.offer_get(buffer_of(buffer))).finish(status, headers)).outcome;
  };
  const Headers::value_type reply("X-Amz-Rdma-Reply", "200");
  const Headers::value_type count("X-Amz-Rdma-Bytes-Transferred", "9");
  CHECK(outcome(200, {reply, count}) == Outcome::done);
  CHECK(outcome(200, {reply}) == Outcome::use_http);
  CHECK(outcome(200, {reply, count, {"Content-Length", "9"}}) == Outcome::use_http);
  CHECK(outcome(206, {reply, count, {"Content-Range", "bytes 0-8/100"}}) == Outcome::use_http);
  CHECK(outcome(200, {{"Content-Length", "9"}}) == Outcome::read_body);
  CHECK(outcome(501, {}) == Outcome::use_http);
  CHECK(outcome(404, {}) == Outcome::refused);
}

TEST_CASE_FIXTURE(Halves, "after a failure an offer names the other device, and then gives up") {
  auto offer = must(client.offer_get(buffer_of(buffer)));
  const std::string first = transfer::Server::inspect(offer.headers()).value().address;
  REQUIRE(must(offer.finish(500, {})).outcome == Outcome::send_again);
  CHECK(transfer::Server::inspect(offer.headers()).value().address != first);
  CHECK(must(offer.finish(500, {})).outcome == Outcome::use_http);
  CHECK(offer.headers().empty());
}

TEST_CASE_FIXTURE(Halves, "a PUT is stored only if it matches its checksum") {
  auto offer = must(client.offer_put(buffer_of(object)));
  const Answer answer = store(offer.headers());
  REQUIRE(answer.kind == Answer::Kind::rdma);
  CHECK(stored == object);
  object[5] ^= 1;
  const Answer damaged = store(offer.headers());
  CHECK(damaged.status == 400);
  CHECK(damaged.body.find("BadDigest") != std::string::npos);
  CHECK(!find_header(damaged.headers, "x-amz-rdma-reply"));
  CHECK(must(offer.finish(answer.status, answer.headers)).outcome == Outcome::done);
}

TEST_CASE_FIXTURE(Halves, "a PUT is not offered to an endpoint that has not shown that it knows tokens") {
  client = must(transfer::Client::create());
  CHECK(failure(client.offer_put(buffer_of(object))).kind == ErrorKind::declined);
  auto offer = must(client.offer_get(buffer_of(buffer)));
  const Answer answer = server.get(offer.headers(), selection());
  must(offer.finish(answer.status, answer.headers));
  CHECK(client.offer_put(buffer_of(object)));
}

TEST_CASE_FIXTURE(Halves, "a server declines a small window or a strange token, and leaves a plain request alone") {
  auto small = must(client.offer_get({buffer.data(), 10}));
  for (const Headers& request : {small.headers(), Headers{{"x-amz-rdma-token", "other"}}}) {
    const Answer answer = server.get(request, selection());
    CHECK(answer.kind == Answer::Kind::http);
    CHECK(find_header(answer.headers, "x-amz-rdma-reply") == "501");
  }
  CHECK(store({{"x-amz-rdma-token", "other"}}).status == 501);
  CHECK(store({}).kind == Answer::Kind::http);
  CHECK(server.get({}, selection()).headers.empty());
}

TEST_CASE_FIXTURE(Halves, "a reader's 404 in the middle of a transfer is a 500") {
  auto offer = must(client.offer_get(buffer_of(buffer)));
  transfer::Selection failing = selection();
  failing.read = [](std::uint64_t offset, MutableBytes) {
    return offset == 0 ? Result<void>() : s3_error(404, "NoSuchKey", "It has gone.");
  };
  CHECK(server.get(offer.headers(), failing).status == 500);
}

TEST_SUITE_END();

}  // namespace objwire::test
