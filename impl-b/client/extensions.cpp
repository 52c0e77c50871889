#include "client/extensions.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/token.hpp"

namespace b {
namespace {

using namespace std::chrono_literals;

/// Starts at random, and gives every value before it repeats one (RC-6).
uint32_t next_psn() {
  static std::atomic<uint64_t> counter = random_number();
  return counter.fetch_add(0x9e3779) & 0xffffff;
}

std::shared_ptr<ClientSession> session_from(const control::WelcomeT& welcome, const ClientOptions& options) {
  const auto usable = [&](const char* feature) {
    return options.extensions.contains(feature) && std::ranges::count(welcome.features, feature) > 0;
  };
  const auto carries = [&](const char* transport) { return std::ranges::count(welcome.transports, transport) > 0; };
  const bool token = usable("hello") && usable("token");
  auto session = std::make_shared<ClientSession>();
  session->name = welcome.session;
  session->instance = welcome.instance;
  session->max_transfer_bytes = welcome.limits->max_transfer_bytes;
  session->ow1_over_dc = token && options.allow_dc && carries("dc");
  session->ow1_over_rc = token && options.allow_rc && usable("rc") && carries("rc");
  for (const char* feature : {"fence", "batch", "queue"}) {
    if (token && usable(feature)) session->features.insert(feature);
  }
  return session;
}

}  // namespace

Extensions::~Extensions() {
  if (!session_) return;
  for (const auto& entry : session_->connections) disconnect(*session_, entry.second->number);
}

ControlAnswer Extensions::exchange(const std::string& message, const ClientSession* session,
                                   const Deadline& deadline) const {
  Request request{.method = "POST", .path = std::string(control_path)};
  request.headers.add("Content-Type", control_content_type);
  if (session) request.headers.add(instance_header, session->instance);
  const Response response = requester_.send(request, message, deadline);
  const auto type = lower(response.headers.get("content-type").value_or(""));
  if (trim(split(type, ';')[0]) != control_content_type) return {response.status};
  auto body = parse_message(response.body->text(max_control_bytes + 1)).body;
  if (response.status != 200 && !body.AsError()) return {response.status};
  return {response.status, std::move(body)};
}

ControlAnswer Extensions::ask(const std::string& message, const ClientSession* session, const Deadline& deadline) const
    try {
  // A server that is silent here should leave the call time to go on with Core.
  const auto bound = Clock::now() + std::min<Clock::duration>(5s, options_.patience / 3);
  return exchange(message, session, {std::min(deadline.at, bound), deadline.cancelled});
} catch (const Failure&) {
  return {};
}

std::unique_lock<std::timed_mutex> Extensions::take_turn(const Deadline& deadline) {
  std::unique_lock lock(turn_, std::defer_lock);
  // The system clock, since thread sanitizers do not follow a wait on the steady one.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + Deadline::tick)) deadline.check();
  return lock;
}

bool Extensions::absent() const {
  const std::string key = options_.credentials().access_key;
  const std::lock_guard lock(mutex_);
  return !options_.extensions.contains("hello") || refused_key_ == key;
}

std::shared_ptr<ClientSession> Extensions::session(const Deadline& deadline) {
  const std::string key = options_.credentials().access_key;
  const auto current = [&] {
    const std::lock_guard lock(mutex_);
    return session_ && session_->access_key == key ? session_ : nullptr;
  };
  if (auto session = current(); session || absent()) return session;
  const auto turn = take_turn(deadline);
  if (auto session = current(); session || absent()) return session;

  const ControlAnswer answer =
      ask(encode_message(control::HelloT{.versions = {protocol_version}, .agent = agent_name}), nullptr, deadline);
  const std::lock_guard lock(mutex_);
  if (const auto* welcome = answer.body.AsWelcome(); welcome && welcome->version == protocol_version) {
    session_ = session_from(*welcome, options_);
    session_->access_key = key;
    return session_;
  }
  if (!is_passing_failure(answer.status)) refused_key_ = key;
  return nullptr;
}

std::shared_ptr<RcConnection> Extensions::connection(const std::shared_ptr<ClientSession>& session, const Path& path,
                                                     const Deadline& deadline) {
  const auto current = [&] {
    const std::lock_guard lock(mutex_);
    return session->connections.contains(&path) ? session->connections.at(&path) : nullptr;
  };
  const auto fits = [&](const auto& known) { return known && known->queue_pair->fits(*path.device().port()); };
  if (auto connection = current(); fits(connection)) return connection;
  const auto turn = take_turn(deadline);
  auto connection = current();
  if (fits(connection)) return connection;
  if (connection) {
    forget(*session, connection);
    disconnect(*session, connection->number);
  }
  connection = connect(session, path.device(), deadline);
  const std::lock_guard lock(mutex_);
  return session->connections[&path] = connection;
}

std::shared_ptr<RcConnection> Extensions::connect(const std::shared_ptr<ClientSession>& session,
                                                  const verbs::Device& device, const Deadline& deadline) {
  const auto port = device.port();
  if (!port->usable()) throw ConnectFailed("the port of " + device.name() + " is down");
  auto queue_pair = verbs::Responder::rc_end(device, *port);
  const RcParameters offer{next_psn(), port->mtu, device.reads_served()};
  control::ConnectT request;
  request.session = session->name;
  request.queue_pair = to_wire(queue_pair->address());
  request.psn = offer.psn;
  request.mtu = offer.mtu;
  request.read_depth = offer.read_depth;
  const ControlAnswer answer = ask(encode_message(std::move(request)), session.get(), deadline);
  if (const auto* error = answer.body.AsError()) {
    if (error->code == ErrorCode::unknown_session) forget(session);
    throw ConnectFailed(std::string(control::EnumNameErrorCode(error->code)) + ": " + printable(error->message));
  }
  const auto* connected = answer.body.AsConnected();
  if (!connected) throw ConnectFailed("no valid answer came");
  if (!agrees(*connected, queue_pair->address().port, offer)) {
    disconnect(*session, connected->connection);
    throw ConnectFailed("its answer does not agree with the request");
  }
  try {
    queue_pair->connect(from_wire(*connected->queue_pair), {offer.psn, connected->mtu, connected->read_depth});
  } catch (const verbs::Error& error) {
    disconnect(*session, connected->connection);
    throw ConnectFailed(error.what());
  }
  return std::make_shared<RcConnection>(std::move(queue_pair), connected->connection);
}

void Extensions::disconnect(const ClientSession& session, uint32_t number) const {
  ask(encode_message(control::DisconnectT{.session = session.name, .connection = number}), &session,
      Deadline::after(1s));
}

bool Extensions::fence(const ClientSession& session, uint64_t sequence) const {
  if (!session.features.contains("fence")) return false;
  const auto message =
      encode_message(control::FenceT{.session = session.name, .sequences = {sequence}, .wait_ms = 500});
  const ControlAnswer answer = ask(message, &session, Deadline::after(1s));
  return answer.body.AsFenced() && answer.body.AsFenced()->outcome == FenceOutcome::clean;
}

void Extensions::close_queue(const ClientSession& session, uint64_t sequence) const {
  ask(encode_message(control::CloseQueueT{.session = session.name, .sequence = sequence}), &session,
      Deadline::after(1s));
}

void Extensions::forget(const std::shared_ptr<ClientSession>& session) {
  const std::lock_guard lock(mutex_);
  session->forgotten = true;
  if (session_ == session) session_.reset();
}

void Extensions::forget(ClientSession& session, const std::shared_ptr<RcConnection>& connection) {
  const std::lock_guard lock(mutex_);
  std::erase_if(session.connections, [&](const auto& entry) { return entry.second == connection; });
}

}  // namespace b
