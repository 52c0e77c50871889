#include "transfer/client/session.hpp"

#include "base/text.hpp"
#include "protocol/fields.hpp"
#include "protocol/names.hpp"

namespace objwire::client {
namespace {

using namespace protocol;

constexpr std::uint32_t kFenceWaitMs = 250;
constexpr Duration kCleanUpBound{1000};

// An odd stride visits every PSN before it repeats one (RC-6).
std::uint32_t fresh_psn() {
  static std::atomic<std::uint32_t> next = static_cast<std::uint32_t>(random_number());
  return next.fetch_add(0x9e3779) & kMax24Bits;
}

}  // namespace

Result<Control> Session::send(const Control& message, const Credentials& credentials, const Deadline& deadline,
                              std::uint64_t work) {
  Control answer = TRY(channel_(message, welcome.instance, credentials, deadline, work));
  const auto* refusal = std::get_if<Refusal>(&answer);
  if (!refusal) return answer;
  if (refusal->code == Code::unknown_session) ended = true;
  return typed_error(refusal->code, printable(refusal->message));
}

Result<std::shared_ptr<Connection>> Session::connection(const Path& path, bool for_queue,
                                                        const Credentials& credentials, const Deadline& deadline) {
  const auto current = [&]() -> std::shared_ptr<Connection> {
    const std::lock_guard lock(mutex_);
    const auto found = connections_.find({&path, for_queue});
    return found == connections_.end() || found->second->lost ? nullptr : found->second;
  };
  if (auto open = current()) return open;
  const auto turn = TRY(connecting_.take(deadline));
  if (auto open = current()) return open;

  auto made = std::make_shared<Connection>();
  made->target = TRY(rdma::Target::open_rc(path.device));
  const rdma::Port& port = made->target->port();
  const RcEndpoint ours{port.source().address, made->target->number(), fresh_psn(), port.mtu,
                        path.device->read_depth()};
  Connected answer = TRY(ask<Connected>(Connect{welcome.session, ours}, credentials, deadline));
  answer.server.psn = ours.psn;
  const auto connected = agrees(answer.server, ours)
                             ? made->target->connect(answer.server)
                             : fail(ErrorKind::protocol, "the server's Connected does not agree with Connect");
  if (!connected) {
    std::ignore = ask<Disconnected>(Disconnect{welcome.session, answer.connection}, credentials, deadline);
    return connected.error();
  }
  made->number = answer.connection;
  const std::lock_guard lock(mutex_);
  return connections_[{&path, for_queue}] = made;
}

bool Session::fence(std::uint64_t sequence, const Credentials& credentials) {
  if (!offer.features.fence || ended) return false;
  const auto answer =
      ask<Fenced>(Fence{welcome.session, {sequence}, kFenceWaitMs}, credentials, Deadline::after(kCleanUpBound));
  return answer && answer->outcome == FenceOutcome::clean;
}

void Session::disconnect_all(const Credentials& credentials) {
  const Deadline deadline = Deadline::after(kCleanUpBound);
  const std::lock_guard lock(mutex_);
  for (const auto& [path, open] : std::exchange(connections_, {})) {
    if (ended || open->lost) continue;
    std::ignore = ask<Disconnected>(Disconnect{welcome.session, open->number}, credentials, deadline);
  }
}

}  // namespace objwire::client
