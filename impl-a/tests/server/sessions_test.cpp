// The bounds on sessions and queue pairs, and the end of those whose client has vanished.
#include "transfer/server/sessions.hpp"

#include "base/digest.hpp"
#include "cli/process.hpp"
#include "client/pair.hpp"
#include "http/connection.hpp"
#include "http/socket.hpp"
#include "protocol/sigv4.hpp"

namespace objwire::test {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

// Sends control messages, and never makes its own end of a connection.
class Caller {
 public:
  explicit Caller(const Pair& pair)
      : pair_(pair),
        connection_(must(http::Connector(must(http::Address::parse(pair.config.listen))).connect(deadline_))) {}

  Control ask(const Control& message) {
    const std::string body = encode_control(message);
    const Headers headers{{"host", pair_.config.listen}, {"content-length", std::to_string(body.size())}};
    const Credentials& keys = pair_.account.credentials;
    must(connection_.send(sign("POST", {kControlPath}, headers, sha256_hex(body), keys, "us-east-1", wall_time()), body,
                          deadline_));
    must(connection_.receive_response(false, deadline_));
    return must(parse_control(must(connection_.read_text(kMaxControlSize, deadline_))));
  }
  std::string hello() { return std::get<Welcome>(ask(Hello{{kVersion}})).session; }
  Control connect(const std::string& session) {
    return ask(Connect{session, {device_->port()->source().address, 1, 0, device_->port()->mtu, 1}});
  }

 private:
  const Pair& pair_;
  const rdma::DevicePtr device_ = must(rdma::Device::open_all({})).front();
  const Deadline deadline_ = Deadline::after(2min);
  http::Connection connection_;
};

}  // namespace

TEST_CASE("a key's 1,025th session ends the one that it used longest ago, and no other key's") {
  server::Sessions sessions;
  const std::string others = must(sessions.open("other"));
  const std::string first = must(sessions.open("key"));
  const std::string second = must(sessions.open("key"));
  for (int count = 2; count < 1024; ++count) must(sessions.open("key"));
  must(sessions.find(first, "key"));
  must(sessions.open("key"));
  CHECK(code_of(failure(sessions.find(second, "key"))) == Code::unknown_session);
  CHECK(sessions.find(first, "key"));
  CHECK(sessions.find(others, "other"));
}

TEST_SUITE("nic") {
  TEST_CASE("queue pairs past the limits are refused, until one is given back") {
    cli::prepare_process();
    const Pair pair;
    Caller caller(pair);
    std::string session;
    for (int count = 0; count < 1024; ++count) {
      if (count == 16) CHECK(std::get<Refusal>(caller.connect(session)).code == Code::over_limit);
      if (count % 16 == 0) session = caller.hello();
      REQUIRE(std::holds_alternative<Connected>(caller.connect(session)));
    }
    const std::string late = caller.hello();
    CHECK(std::get<Refusal>(caller.connect(late)).code == Code::busy);
    caller.ask(Disconnect{session, 1});
    CHECK(std::holds_alternative<Connected>(caller.connect(late)));
  }

  TEST_CASE("a vanished client's queue pair goes after a minute, and its session after ten") {
    server::Sessions sessions;
    const auto start = Clock::now();
    const std::string name = must(sessions.open("key"));
    const std::weak_ptr session = must(sessions.find(name, "key"));
    std::shared_ptr initiator = must(rdma::Initiator::open_dc(must(rdma::Device::open_all({})).front()));
    must(session.lock()->add({initiator}));
    CHECK_MESSAGE(sessions.sweep(Clock::now() + 61s) == 1, "a running transfer keeps it");
    const std::weak_ptr watched = std::exchange(initiator, nullptr);
    CHECK(sessions.sweep(start + 59s) == 1);
    CHECK(sessions.sweep(Clock::now() + 61s) == 0);
    CHECK(watched.expired());
    CHECK(!session.expired());
    sessions.sweep(Clock::now() + 601s);
    CHECK(session.expired());
  }
}

}  // namespace objwire::test
