#include "peers/client/extensions.hpp"

#include <algorithm>

#include "peers/random.hpp"

namespace objwire::peers {
namespace {

constexpr io::Milliseconds hello_timeout{2000};
constexpr std::uint32_t fence_wait_ms = 300;

template <class Table>
trace::Request request_for(Table table, std::string_view instance = "") {
  return wire::control_request(wire::encode_message(wire::make_body(std::move(table))), instance);
}

control::BodyUnion body_of(const std::optional<trace::Response>& response) {
  return response ? wire::answer_of(*response).body : control::BodyUnion();
}

bool is_transient_failure(const std::optional<trace::Response>& response) {
  const unsigned status = response ? response->status : 500;
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

}  // namespace

std::unique_lock<std::mutex> Extensions::lock_for(const Call& call) {
  std::unique_lock lock(control_mutex_, std::defer_lock);
  io::poll_until(io::Deadline::max(), [&] {
    call.check();
    return lock.try_lock();
  });
  return lock;
}

std::shared_ptr<ClientSession> Extensions::session(Call& call) {
  if (std::ranges::count(allowed_, "hello") == 0) return nullptr;
  const auto lock = lock_for(call);
  const std::string access_key = endpoint_.credentials.get().access_key;
  if (session_ && !session_->ended && session_->access_key == access_key) return session_;
  session_.reset();
  if (refused_key_ == access_key) return nullptr;
  const auto response = endpoint_.send(
      call, request_for(control::HelloT{{}, {wire::protocol_version}, "objwire " OBJWIRE_VERSION}), hello_timeout);
  const control::BodyUnion body = body_of(response);
  if (const auto* welcome = body.AsWelcome(); welcome != nullptr && welcome->version == wire::protocol_version) {
    session_ = std::make_shared<ClientSession>(*welcome, access_key);
  } else if (!is_transient_failure(response)) {
    refused_key_ = access_key;
  }
  return session_;
}

bool Extensions::may_use(const ClientSession& session, std::string_view feature) const {
  return std::ranges::count(allowed_, feature) > 0 && wire::offers_feature(session.welcome, feature);
}

std::shared_ptr<Connection> Extensions::connection(Call& call, ClientSession& session, const Path& path) {
  const auto lock = lock_for(call);
  const auto known = session.connections.find(&path);
  if (known != session.connections.end()) {
    if (!known->second->lost) return known->second;
    session.connections.erase(known);
  }
  auto made = std::make_shared<Connection>(io::QueuePair::rc(path.device, path.family, io::RemoteAccess::both));
  control::ConnectT connect;
  connect.session = session.welcome.session;
  connect.queue_pair = wire::to_message(made->queue_pair.address());
  connect.psn = random_number() & 0xffffff;
  connect.mtu = path.device->mtu();
  connect.read_depth = path.device->read_depth();
  const control::BodyUnion body = body_of(endpoint_.send(call, request_for(connect, session.welcome.instance)));
  if (body.AsError() != nullptr && body.AsError()->code == control::ErrorCode::unknown_session) session.ended = true;
  const control::ConnectedT* connected = body.AsConnected();
  if (connected == nullptr || wire::disagreement(connect, *connected)) return nullptr;
  try {
    made->queue_pair.connect(
        {wire::from_message(*connected->queue_pair), connect.psn, connected->mtu, connected->read_depth});
  } catch (const io::Error&) {  // On RoCE, that is how a dead link shows.
    endpoint_.send_cleanup(
        request_for(control::DisconnectT{{}, connect.session, connected->connection}, session.welcome.instance));
    return nullptr;
  }
  made->number = connected->connection;
  return session.connections[&path] = made;
}

bool Extensions::fence_is_clean(const ClientSession& session, std::uint64_t sequence) const {
  const control::FenceT fence{{}, session.welcome.session, {sequence}, fence_wait_ms};
  const control::BodyUnion body = body_of(endpoint_.send_cleanup(request_for(fence, session.welcome.instance)));
  return body.AsFenced() != nullptr && body.AsFenced()->outcome == control::FenceOutcome::clean;
}

void Extensions::disconnect_all() {
  const std::lock_guard lock(control_mutex_);
  if (!session_ || session_->ended) return;
  const control::WelcomeT& welcome = session_->welcome;
  for (const auto& entry : std::exchange(session_->connections, {})) {
    if (entry.second->lost) continue;
    endpoint_.send_cleanup(
        request_for(control::DisconnectT{{}, welcome.session, entry.second->number}, welcome.instance));
  }
}

}  // namespace objwire::peers
