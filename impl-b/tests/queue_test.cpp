#include <future>

#include "reads_rig.hpp"

using namespace b;
using namespace std::chrono_literals;
using enum ReadStatus;
using Statuses = std::vector<ReadStatus>;

namespace {

uint64_t& word_of(HostRing& ring, uint64_t offset) { return *reinterpret_cast<uint64_t*>(&ring.memory()[offset]); }

/// The session of the first OpenQueue that the server has answered.
std::string session_of_queue(WatchedHandler& requests) {
  for (const std::string& body : requests.bodies()) {
    const ParsedMessage message = parse_message(body);
    if (const auto* open = message.body.AsOpenQueue()) return open->session;
  }
  throw Failure("expected an OpenQueue, but the server has answered none");
}

/// Speaks the control messages itself, so that a test can misuse the ring.
struct RawQueue : ReadsRig {
  /// The code of the refusal, if it is one.
  std::optional<ErrorCode> open() {
    const Token token{paths[0].dc_target()->address(), 0, {window.window(buffer)}, Direction::get, session, ++sequence};
    const Segment place = ring_region.window(ring.memory());
    control::OpenQueueT request;
    request.session = session;
    request.token = encode_ow1_token(token);
    request.objects = to_wire(std::vector{named("key")});
    request.ring =
        std::make_unique<control::RingT>(control::RingT{.address = place.address, .rkey = place.rkey, .entries = 4});
    request.lifetime_ms = 600'000;
    const auto answer = ask(std::move(request));
    return answer.AsQueueOpened() ? std::nullopt : std::optional(answer.AsError()->code);
  }
  FenceOutcome fence() {
    return ask(control::FenceT{.session = session, .sequences = {sequence}, .wait_ms = 10'000}).AsFenced()->outcome;
  }

  std::string session = hello();
  uint64_t sequence = 0;
  HostRing ring{{4}};
  verbs::Region ring_region{paths[0].device(), ring.memory(), verbs::Access::remote_both, verbs::Ordering::strict};
  verbs::Region window{paths[0].device(), buffer, verbs::Access::remote_write, verbs::Ordering::strict};
};

}  // namespace

TEST_CASE("a ring is laid out as in the specification's example") {
  const RingLayout layout{4};
  HostRing ring(layout);
  for (uint64_t ticket = 0; ticket < 5; ++ticket) {
    REQUIRE(ring.push({}) == ticket);
    word_of(ring, layout.completion(ticket)) = completion_of(ticket, invalid);
    REQUIRE(ring.take(ticket) == invalid);
  }
  REQUIRE(ring.push({4096, 1024, 512, 1}) == 5);
  CHECK(word_of(ring, 0) == 0);
  ring.publish();
  CHECK(word_of(ring, 0) == 6);
  CHECK(to_hex({&ring.memory()[160], 32}) == "0010000000000000000400000000000000020000010000000500000000000000");
  CHECK(word_of(ring, 264) == 0);
  for (const uint64_t not_yet : {0x101, 0x500, 0x001}) {
    word_of(ring, 264) = not_yet;
    CHECK(!ring.take(5));
  }
  for (int i = 0; i < 3; ++i) CHECK(ring.push({}));
  CHECK(!ring.push({}));
  word_of(ring, 264) = 0x501;
  CHECK(ring.take(5) == ok);
  CHECK(ring.push({}) == 9);
}

TEST_SUITE("fabric" * doctest::skip()) {
  TEST_CASE_FIXTURE(ReadsRig, "threads share a ring that is smaller than their reads") {
    SUBCASE("over DC") { options.allow_rc = false; }
    SUBCASE("over RC") { options.allow_dc = false; }
    const auto queue = client().open_queue({.objects = {named("data"), named("none")}, .buffer = buffer, .slots = 8});
    std::array<std::vector<Read>, 4> reads;
    std::vector<std::future<Statuses>> results;
    for (uint64_t i = 0; i < 200; ++i) reads[i % 4].emplace_back(i * 9973, i * 100, 99, 0);
    for (const auto& own : reads)
      results.push_back(std::async(std::launch::async, [&] { return queue->read(own, soon()); }));
    for (auto& result : results) CHECK(result.get() == Statuses(50, ok));
    for (const auto& own : reads) CHECK(std::ranges::all_of(own, [&](const Read& read) { return holds(read); }));

    const std::vector<Read> mixed = {{0, 0, 1, 1}, {data.size(), 0, 1, 0}, {0, buffer.size(), 1, 0}, {0, 0, 1, 0}};
    CHECK(queue->read(mixed, soon()) == Statuses{no_object, out_of_range, invalid, ok});
    REQUIRE(send("PUT", "/bucket/data", "new").ok());
    CHECK(queue->read(mixed, soon()).back() == changed);
    queue->close();
    CHECK_THROWS_WITH(queue->read(mixed, soon()), "the queue is closed");
  }

  TEST_CASE_FIXTURE(ReadsRig, "a read fails once the lifetime has passed") {
    const auto queue = client().open_queue({.objects = {named("key")}, .buffer = buffer, .lifetime_ms = 1});
    const auto for_ever = [&] {
      for (const Deadline deadline = soon();; deadline.check()) queue->read(std::vector<Read>{{0, 0, 3, 0}}, deadline);
    };
    CHECK_THROWS_WITH(for_ever(), doctest::Contains("lifetime"));
  }

  TEST_CASE_FIXTURE(ReadsRig, "a read that times out is never written") {
    const auto queue = client().open_queue({.objects = {named("key")}, .buffer = buffer});
    const auto session = instance.sessions.find(session_of_queue(requests));
    REQUIRE(session);
    std::promise<void> resume;
    store().watch([resumed = resume.get_future().share()](const Request&) { resumed.wait_for(120s); });

    // The time-out comes only once the server is inside the store, with a read that it has yet to write.
    auto stalled = std::async(std::launch::async, [&] { queue->read(std::vector<Read>{{0, 6, 3, 0}}, soon()); });
    REQUIRE(eventually([&] { return store().gets == 1; }));
    CHECK_THROWS_WITH(queue->read(std::vector<Read>{{0, 0, 3, 0}}, Deadline::after(50ms)),
                      doctest::Contains("in time"));
    CHECK_THROWS_WITH(stalled.get(), "the queue is closed");

    // The server's queue holds the session for as long as it can write. The other holders are the table and this test.
    resume.set_value();
    REQUIRE(eventually([&] { return session.use_count() == 2; }));
    CHECK(client().read_batch({{named("key")}, {{0, 3, 3, 0}}, buffer, soon()}).statuses == Statuses{ok});
    CHECK(buffer.substr(0, 9) == "...old...");
  }

  TEST_CASE_FIXTURE(RawQueue, "an entry that does not hold its ticket is invalid") {
    ring.push({0, 0, 3, 0});
    ring.push({0, 3, 3, 0});
    word_of(ring, RingLayout::first_entry + 24) = 4;
    ring.publish();
    REQUIRE(!open());
    CHECK(eventually([&] { return ring.take(1) == ok; }));
    CHECK(eventually([&] { return ring.take(0) == invalid; }));
    CHECK(fence() == FenceOutcome::clean);
    CHECK(ring.end() == QueueEnd::stopped);
    CHECK(buffer.substr(0, 6) == "...old");
  }

  TEST_CASE_FIXTURE(RawQueue, "a bad tail ends the queue, and publishes nothing") {
    ring.push({0, 0, 3, 0});
    word_of(ring, RingLayout::tail) = 5;
    REQUIRE(!open());
    CHECK(eventually([&] { return ring.end() == QueueEnd::bad_tail; }));
    CHECK(fence() == FenceOutcome::clean);
    CHECK(!ring.take(0));
    CHECK(buffer.substr(0, 3) == "...");
  }

  TEST_CASE_FIXTURE(RawQueue, "a queue keeps its session from being idle, and ends with it") {
    REQUIRE(!open());
    instance.sessions.sweep(Clock::now() + 2 * limits::session_idle);
    REQUIRE(instance.sessions.find(session));
    instance.sessions.find(session)->close();
    CHECK(eventually([&] { return ring.end() == QueueEnd::stopped; }));
  }

  TEST_CASE_FIXTURE(RawQueue, "an OpenQueue that its CloseQueue has overtaken is refused") {
    CHECK(ask(control::CloseQueueT{.session = session, .sequence = 1}).AsQueueClosed());
    CHECK(open() == ErrorCode::spent);
    CHECK(!open());
  }

  TEST_CASE_FIXTURE(RawQueue, "queues are limited, and closing one makes room") {
    for (size_t count = 0; count < limits::max_queues_in_all; ++count) {
      if (count == limits::max_queues) CHECK(open() == ErrorCode::over_limit);
      if (count % limits::max_queues == 0) session = hello();
      REQUIRE(!open());
    }
    const control::CloseQueueT last{.session = std::exchange(session, hello()), .sequence = sequence};
    CHECK(open() == ErrorCode::busy);
    CHECK(ask(last).AsQueueClosed());
    CHECK(!open());
  }
}
