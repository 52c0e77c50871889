#include "server/control.hpp"

#include "protocol/reply.hpp"
#include "protocol/token.hpp"
#include "server/reads.hpp"

namespace b {
namespace {

template <typename Table>
Response answer(Table table, int status = 200) {
  return Response::with_body(status, control_content_type, encode_message(std::move(table)));
}

Response refuse(ErrorCode code, const std::string& message) {
  return answer(control::ErrorT{.code = code, .message = message}, control_status(code));
}

Response welcome(Instance& instance, const control::HelloT& hello) {
  if (std::ranges::count(hello.versions, protocol_version) == 0)
    return refuse(ErrorCode::unsupported, "This server speaks only version 1.");
  control::WelcomeT message;
  message.version = protocol_version;
  message.instance = instance.name;
  message.session = instance.sessions.open();
  message.agent = agent_name;
  message.features = {"hello"};
  if (instance.fabric) {
    message.features = {"hello", "token", "rc", "fence", "batch", "queue"};
    message.transports = {"rc"};
    if (instance.fabric->has_dc()) message.transports.emplace_back("dc");
  }
  message.limits =
      std::make_unique<control::LimitsT>(control::LimitsT{.max_transfer_bytes = limits::max_transfer_bytes,
                                                          .max_segments = max_segments,
                                                          .replay_window = limits::replay_window,
                                                          .session_idle_ms = limits::session_idle.count(),
                                                          .max_connections = limits::max_connections,
                                                          .connection_idle_ms = limits::connection_idle.count(),
                                                          .max_queues = limits::max_queues});
  return answer(std::move(message));
}

/// Counts a connection while it is made. That can take a second, so no lock is held meanwhile (RC-10).
class PendingConnection {
 public:
  explicit PendingConnection(std::atomic<size_t>& count) : count_(count), others_(count++) {}
  PendingConnection(const PendingConnection&) = delete;
  ~PendingConnection() { --count_; }
  size_t others() const { return others_; }

 private:
  std::atomic<size_t>& count_;
  size_t others_;
};

Response connect(Instance& instance, Session& session, const control::ConnectT& request) {
  const verbs::Device& device = instance.fabric->device();
  const QueuePairAddress client = from_wire(*request.queue_pair);
  const auto port = device.port();
  const auto route = port->route_to(client.port);
  if (port->grh_required && !client.port.global)
    return refuse(ErrorCode::unreachable, "The server's port requires a global route header.");
  if (!route) return refuse(ErrorCode::unreachable, "The server has no active port of that link and address family.");
  if (!instance.may_reach(client.port))
    return refuse(ErrorCode::unreachable, "The server's --allow-address does not name that address.");
  const PendingConnection pending(instance.connecting);
  if (instance.sessions.sweep(Clock::now()) + pending.others() >= limits::max_connections_in_all)
    return refuse(ErrorCode::busy, "The server has too many connections.");

  const RcParameters agreed{request.psn, std::min(request.mtu, port->mtu),
                            std::min(request.read_depth, device.reads_initiated())};
  std::shared_ptr<verbs::Initiator> queue_pair;
  try {
    queue_pair = std::make_shared<verbs::Initiator>(instance.fabric->completions(), *route, client, agreed);
  } catch (const verbs::Unreachable& error) {
    return refuse(ErrorCode::unreachable, error.what());
  } catch (const verbs::Error& error) {
    return refuse(ErrorCode::busy, error.what());
  }
  const auto number = session.add_connection(queue_pair);
  if (!number) return refuse(ErrorCode::over_limit, "The session has max_connections open. Disconnect one.");
  control::ConnectedT message;
  message.connection = *number;
  message.queue_pair = to_wire({route->address, queue_pair->number()});
  message.mtu = agreed.mtu;
  message.read_depth = agreed.read_depth;
  return answer(std::move(message));
}

/// The session that a request names. Null for Hello, and for anything that is not a request.
const std::string* session_of(const control::BodyUnion& body) {
  if (const auto* m = body.AsConnect()) return &m->session;
  if (const auto* m = body.AsDisconnect()) return &m->session;
  if (const auto* m = body.AsFence()) return &m->session;
  if (const auto* m = body.AsReadBatch()) return &m->session;
  if (const auto* m = body.AsOpenQueue()) return &m->session;
  if (const auto* m = body.AsCloseQueue()) return &m->session;
  return nullptr;
}

Response handle(Instance& instance, Session& session, const control::BodyUnion& body) {
  if (const auto* m = body.AsConnect()) return connect(instance, session, *m);
  if (const auto* m = body.AsFence())
    return answer(control::FencedT{.outcome = session.fence(m->sequences, std::chrono::milliseconds(m->wait_ms))});
  if (const auto* m = body.AsReadBatch()) return answer(read_batch(instance, *m));
  if (const auto* m = body.AsOpenQueue()) return answer(open_queue(instance, *m));
  if (const auto* m = body.AsCloseQueue()) {
    session.spend(m->sequence);  // An OpenQueue that comes later is refused, and an earlier one is found.
    instance.queues.close(m->session, m->sequence);
    return answer(control::QueueClosedT{});
  }
  session.disconnect(body.AsDisconnect()->connection);
  return answer(control::DisconnectedT{});
}

}  // namespace

Response answer_control(Instance& instance, std::string_view body) {
  const ParsedMessage message = parse_message(body);
  if (message.kind == MessageKind::malformed) return refuse(ErrorCode::malformed, "The body is not a valid message.");
  if (const auto* hello = message.body.AsHello()) return welcome(instance, *hello);

  const std::string* name = session_of(message.body);
  if (!name) return refuse(ErrorCode::unknown_message, "The message is not a known request.");
  if (!instance.fabric) return refuse(ErrorCode::unsupported, "This server has no RDMA device.");
  const auto session = instance.sessions.find(*name);
  if (!session) return refuse(ErrorCode::unknown_session, "The session is not open here. Send Hello.");
  try {
    return handle(instance, *session, message.body);
  } catch (const TypedError& error) {
    return refuse(error.code, error.what());
  } catch (const S3Error& error) {
    return refuse(error.status == 503 ? ErrorCode::busy : ErrorCode::other, error.what());
  } catch (const std::exception& error) {
    return refuse(ErrorCode::other, error.what());
  }
}

}  // namespace b
