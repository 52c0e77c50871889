// Listening, connecting, accepting, rejecting and disconnecting.
#include <poll.h>

#include <cstring>

#include "manager.hpp"

namespace objwire::nic::cm {
namespace {

using State = Identifier::State;
using Kind = Message::Kind;

// The reasons in a rejection, as the InfiniBand specification numbers them.
constexpr int no_listener = 8;
constexpr int rejected_by_program = 28;
constexpr int no_datagram_service = 1;
constexpr int datagram_rejected = 2;

// Between two hosts, a request travels for long enough that a server which is about to listen gets there first.
// perftest relies on that, and crashes otherwise. Here the two ends can share one core, so a request waits this long.
constexpr std::chrono::seconds wait_for_listener(1);
constexpr int ms_between_tries = 2;

/// The room for private data in each message. The receiver always gets all of it, padded with zeros.
std::uint8_t room_in(Kind kind, bool is_datagram) {
  if (kind == Kind::request) return is_datagram ? 180 : 56;
  if (is_datagram) return 136;
  return kind == Kind::reply ? 196 : 148;
}

Message compose(const Identifier& id, Kind kind, const void* private_data = nullptr, std::uint8_t length = 0) {
  Message message{kind, id.own, id.route.addr.src_storage, id.route.addr.dst_storage};
  if (private_data == nullptr) return message;
  require(length <= room_in(kind, id.is_datagram()), "the private data is too long");
  std::memcpy(message.private_data.data(), private_data, length);
  return message;
}

// If the peer is gone, the socket's end says so.
void send(const Identifier& id, const Message& message) {
  ::send(id.socket.get(), &message, sizeof message, MSG_NOSIGNAL);
}

Event& report(const Manager& manager, Identifier& id, rdma_cm_event_type type, const Message& message, int status = 0) {
  Event& event = id.report(type, status);
  event.private_data = message.private_data;
  const Terms& terms = message.terms;
  const std::uint8_t length = room_in(message.kind, id.is_datagram());
  if (id.is_datagram()) {
    event.param.ud = {nullptr, length, address_vector(manager, id), terms.qpn, RDMA_UDP_QKEY};
  } else {
    // What the peer may initiate is what this end has to respond to.
    event.param.conn = {nullptr,
                        length,
                        terms.initiator_depth,
                        terms.responder_resources,
                        terms.flow_control,
                        terms.retry_count,
                        terms.rnr_retry_count,
                        terms.srq,
                        terms.qpn};
  }
  return event;
}

void end(Identifier& id) {
  id.adopt({});
  id.state = State::ended;
}

/// Without parameters, an end offers the most that it can, or on accepting what was asked for.
void set_terms(Identifier& id, const rdma_conn_param* given, bool accepting) {
  require(given != nullptr || id.qp != nullptr, "there is no queue pair");
  const rdma_conn_param asked = given != nullptr ? *given : rdma_conn_param{nullptr, 0, 0xff, 0xff, 0, 7, 7};
  const auto depth = [&](std::uint8_t wanted, std::uint8_t of_peer) {
    require(wanted <= most_reads || wanted == 0xff, "more READs in flight than the device has");
    return wanted != 0xff ? wanted : accepting ? of_peer : most_reads;
  };
  id.own = {id.qp != nullptr ? id.qp->qp_num : asked.qp_num,
            id.own.psn,
            depth(asked.responder_resources, id.peer.initiator_depth),
            depth(asked.initiator_depth, id.peer.responder_resources),
            accepting ? id.peer.retry_count : std::min<std::uint8_t>(asked.retry_count, 7),
            std::min<std::uint8_t>(asked.rnr_retry_count, 7),
            asked.flow_control,
            id.qp != nullptr ? static_cast<std::uint8_t>(id.qp->srq != nullptr) : asked.srq};
}

std::uint32_t fresh_psn() { return static_cast<std::uint32_t>(Clock::now().time_since_epoch().count()) & mask_24_bits; }

// The request follows the connection at once. Waiting for it keeps a readable channel from having no event.
void take_request(Manager& manager, Identifier& listener) {
  Fd socket(::accept4(listener.socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  require(socket || errno == EAGAIN, "accept a connection", errno);
  pollfd readable{socket.get(), POLLIN, 0};
  Message request;
  if (!socket || ::poll(&readable, 1, 5000) != 1 || ::recv(socket.get(), &request, sizeof request, 0) != sizeof request)
    return;
  Identifier& id = manager.create(listener.channel, listener.context, listener.ps);
  id.qp_type = listener.qp_type;
  id.ack_timeout = listener.ack_timeout;
  id.route.addr.src_storage = request.destination;
  id.route.addr.dst_storage = request.source;
  find_path(manager, id);
  id.route.path_rec = &id.path;
  id.route.num_paths = 1;
  id.peer = request.terms;
  id.own = {0, fresh_psn(), id.peer.initiator_depth, id.peer.responder_resources, id.peer.retry_count};
  id.state = State::requested;
  id.adopt(std::move(socket));
  report(manager, id, RDMA_CM_EVENT_CONNECT_REQUEST, request).listen_id = &listener;
}

void start_queue_pair(const Manager& manager, const Identifier& id) {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) move_queue_pair(manager, id, state);
}

void establish(Identifier& id) {
  send(id, compose(id, Kind::ready));
  id.state = State::connected;
}

void take_reply(const Manager& manager, Identifier& id, const Message& reply) {
  id.peer = reply.terms;
  if (id.is_datagram()) {
    report(manager, id, RDMA_CM_EVENT_ESTABLISHED, reply);
    return end(id);
  }
  id.own.responder_resources = reply.terms.initiator_depth;
  id.own.initiator_depth = reply.terms.responder_resources;
  id.state = State::replied;
  try {
    start_queue_pair(manager, id);
  } catch (const std::system_error& error) {
    id.report(RDMA_CM_EVENT_CONNECT_ERROR, -error.code().value());
    return end(id);
  }
  if (id.qp != nullptr) establish(id);
  report(manager, id, id.qp != nullptr ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE, reply);
}

}  // namespace

void receive(Manager& manager, Identifier& id) {
  if (id.state == State::listening) return take_request(manager, id);
  Message message;
  if (::recv(id.socket.get(), &message, sizeof message, 0) != sizeof message) message = {Kind::reject};
  if (message.kind == Kind::reply && id.state == State::connecting) return take_reply(manager, id, message);
  if (message.kind == Kind::ready && id.state == State::accepted) {
    id.state = State::connected;
    id.report(RDMA_CM_EVENT_ESTABLISHED);
    return;
  }
  if (id.state == State::connected) {
    id.report(RDMA_CM_EVENT_DISCONNECTED);
  } else if (id.is_datagram()) {
    report(manager, id, RDMA_CM_EVENT_UNREACHABLE, message, datagram_rejected);
  } else {
    if (id.qp != nullptr && id.qp->state != IBV_QPS_RESET) move_queue_pair(manager, id, IBV_QPS_ERR);
    report(manager, id, RDMA_CM_EVENT_REJECTED, message, rejected_by_program);
  }
  end(id);
}

extern "C" {

int rdma_listen(rdma_cm_id* handle, int /*backlog*/) {
  return locked([&](Manager& manager) {
    Identifier& id = identifier(handle);
    require(id.state == State::idle, "the identifier is in use");
    if (!id.reservation) bind_address(manager, id, sockaddr{.sa_family = AF_INET});
    id.adopt(manager.directory.listen(listener_name(id, id.route.addr.src_addr, false)));
    id.state = State::listening;
  });
}

int rdma_connect(rdma_cm_id* handle, rdma_conn_param* parameters) {
  const auto deadline = Clock::now() + wait_for_listener;
  bool tries_again = false;
  const auto send_request = [&](Manager& manager) {
    Identifier& id = identifier(handle);
    require(id.state == State::route_resolved, "the route has not been resolved");
    id.own.psn = fresh_psn();
    set_terms(id, parameters, false);
    const rdma_conn_param given = parameters != nullptr ? *parameters : rdma_conn_param{};
    const Message request = compose(id, Kind::request, given.private_data, given.private_data_len);
    const sockaddr& peer = id.route.addr.dst_addr;
    id.state = State::ended;
    if (!manager.links().resolves(id.device, gid_of(peer))) {
      id.report(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
      return;
    }
    id.adopt(manager.directory.connect(listener_name(id, peer, false)));
    if (!id.socket) id.adopt(manager.directory.connect(listener_name(id, peer, true)));
    if (id.socket) {
      send(id, request);
      id.state = State::connecting;
    } else if (Clock::now() < deadline) {
      id.state = State::route_resolved;
      tries_again = true;
    } else if (id.is_datagram()) {
      id.report(RDMA_CM_EVENT_UNREACHABLE, no_datagram_service);
    } else {
      id.report(RDMA_CM_EVENT_REJECTED, no_listener);
    }
  };
  int status = locked(send_request);
  while (std::exchange(tries_again, false)) {
    ::poll(nullptr, 0, ms_between_tries);
    status = locked(send_request);
  }
  return complete(handle, status);
}

int rdma_accept(rdma_cm_id* handle, rdma_conn_param* parameters) {
  const int status = locked([&](Manager& manager) {
    Identifier& id = identifier(handle);
    require(id.state == State::requested, "there is no request to accept");
    set_terms(id, parameters, true);
    const rdma_conn_param given = parameters != nullptr ? *parameters : rdma_conn_param{};
    const Message reply = compose(id, Kind::reply, given.private_data, given.private_data_len);
    if (!id.is_datagram()) start_queue_pair(manager, id);
    send(id, reply);
    id.state = State::accepted;
    if (id.is_datagram()) end(id);
  });
  return identifier(handle).is_datagram() ? status : complete(handle, status);
}

int rdma_reject(rdma_cm_id* handle, const void* private_data, std::uint8_t length) {
  return locked([&](Manager&) {
    Identifier& id = identifier(handle);
    require(id.state == State::requested || id.state == State::replied, "there is no request or reply to reject");
    send(id, compose(id, Kind::reject, private_data, length));
    end(id);
  });
}

int rdma_establish(rdma_cm_id* id) {
  return locked([&](Manager&) {
    require(identifier(id).state == State::replied, "there is no reply to confirm");
    establish(identifier(id));
  });
}

/// A connection is established by its own message here, so there is nothing to be told.
int rdma_notify(rdma_cm_id* /*id*/, ibv_event_type /*event*/) {
  errno = EISCONN;
  return -1;
}

// An end that has been told of the disconnection gets no second event.
int rdma_disconnect(rdma_cm_id* handle) {
  bool has_event = false;
  const int status = locked([&](Manager& manager) {
    Identifier& id = identifier(handle);
    require(id.state >= State::connecting, "the identifier is not connected");
    move_queue_pair(manager, id, IBV_QPS_ERR);
    has_event = id.state == State::connected || id.state == State::accepted;
    if (has_event) id.report(RDMA_CM_EVENT_DISCONNECTED);
    end(id);
  });
  return has_event ? complete(handle, status) : status;
}

}  // extern "C"
}  // namespace objwire::nic::cm
