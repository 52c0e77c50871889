// librdmacm's state. A connection is a Unix socket in the fabric's directory, which carries the messages that the
// InfiniBand connection manager would. It has no thread: as in the real library, rdma_get_cm_event does the work.
#pragma once

#include <infiniband/sa.h>
#include <rdma/rdma_cma.h>

#include <deque>
#include <mutex>
#include <set>

#include "link/faults.hpp"

namespace objwire::nic::cm {

constexpr std::uint8_t most_reads = 16;
constexpr std::size_t longest_private_data = 196;

/// One end's terms for a connection.
struct Terms {
  std::uint32_t qpn = 0;
  std::uint32_t psn = 0;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry_count = 0;  // It is the other end that uses this value.
  std::uint8_t flow_control = 0;
  std::uint8_t srq = 0;
};

/// Closing the socket is the request to disconnect.
struct Message {
  enum class Kind : std::uint8_t { request, reply, ready, reject };
  Kind kind = Kind::request;
  Terms terms;
  sockaddr_storage source{};
  sockaddr_storage destination{};
  std::array<std::uint8_t, longest_private_data> private_data{};
};

struct Event : rdma_cm_event {
  std::array<std::uint8_t, longest_private_data> private_data{};
};

/// Its descriptor is an epoll set of the identifiers' sockets, and of a signal for the queued events.
struct EventChannel : rdma_event_channel {
  EventChannel();
  void watch(int operation, int descriptor, void* owner) const;
  /// Makes the signal readable exactly while an event is queued.
  void update_signal() const;

  Fd poller;
  Fd signal;
  std::deque<Event> events;
};

struct Identifier : rdma_cm_id {
  enum class State : std::uint8_t {
    idle,
    address_resolved,
    route_resolved,
    listening,
    connecting,  // The request has been sent.
    replied,     // The reply has come, and the program has to call rdma_establish.
    requested,   // A request has come, and the program has to accept or reject it.
    accepted,
    connected,
    ended,
  };

  EventChannel& events() const { return *static_cast<EventChannel*>(channel); }
  bool is_datagram() const { return qp_type == IBV_QPT_UD; }
  /// Replaces the socket, and has the channel watch it.
  void adopt(Fd connection);
  Event& report(rdma_cm_event_type type, int status = 0);

  State state = State::idle;
  bool is_synchronous = false;  // It then owns its channel.
  unsigned device = 0;          // Valid once `verbs` is set.
  Fd reservation;               // This keeps others from binding its port.
  Fd socket;
  ibv_sa_path_rec path{};
  std::uint8_t ack_timeout = 17;  // The kernel's, for RoCE.
  Terms own;
  Terms peer;
  std::optional<ibv_qp_init_attr> endpoint_attributes;  // rdma_get_request makes its queue pairs with these.
};

struct Manager {
  /// Opens each device once for the life of the process, as the real library does.
  static Manager& instance();
  Links links() const { return links_for(directory, label_from_environment()); }
  Identifier& create(rdma_event_channel* channel, void* context, rdma_port_space space);

  Directory directory = Directory::of_environment();
  std::vector<ibv_context*> contexts;
  std::array<ibv_pd*, max_devices> domains{};  // Made on first use.
  std::set<const rdma_event_channel*> channels;
};

/// Guards the manager, and every channel and identifier.
std::recursive_mutex& mutex();

/// Runs the body of a call under the lock. It fails with -1 and errno.
template <class Body>
[[gnu::noinline]] int locked(Body body) noexcept {
  const NoCancel no_cancel;
  try {
    const std::lock_guard lock(mutex());
    const int before = errno;
    body(Manager::instance());
    errno = before;
    return 0;
  } catch (const std::system_error& error) {
    errno = error.code().value();
  } catch (const std::exception&) {
    errno = ENOMEM;
  }
  return -1;
}

inline Identifier& identifier(rdma_cm_id* id) { return *static_cast<Identifier*>(id); }

/// Passes on the failure of a verb that returns an errno value.
inline void check_verb(int code, const char* what) { require(code == 0, what, code); }

/// Ends a call that has an event. For a synchronous identifier it waits for that, and puts it in `id->event`.
int complete(rdma_cm_id* id, int status);

// addresses.cpp
Gid gid_of(const sockaddr& address);
void bind_address(Manager& manager, Identifier& id, const sockaddr& address);
/// Sets the device, the GIDs and the path from the identifier's two addresses.
void find_path(const Manager& manager, Identifier& id);
ibv_ah_attr address_vector(const Manager& manager, const Identifier& id);
/// The name of the socket of a listener at this address. With `any`, at every address with the same port.
std::string listener_name(const Identifier& id, const sockaddr& address, bool any);

// connections.cpp
/// Handles what has arrived on the identifier's socket.
void receive(Manager& manager, Identifier& id);

// queue_pairs.cpp
/// Takes the identifier's queue pair, if it has one, to that state.
void move_queue_pair(const Manager& manager, const Identifier& id, ibv_qp_state state);

}  // namespace objwire::nic::cm
