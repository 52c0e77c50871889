// The node's life: joining the fabric, locking, logging and fork.
#include "device/node.hpp"

#include <cstdio>

namespace objwire::nic {
namespace {

template <std::size_t size>
void set_text(char (&field)[size], const std::string& text) {
  text.copy(field, size - 1);
}

std::atomic<std::uint32_t> listening_node = 0;

[[gnu::destructor]] void remove_socket_at_exit() {
  if (listening_node != 0) Node::instance().directory.remove_socket(listening_node);
}

}  // namespace

void complain(const std::string& message) { std::fprintf(stderr, "objwire nic: %s\n", message.c_str()); }

Node& Node::instance() {
  // A mutex rather than a static's guard, which a sanitizer in the host program would not see.
  static std::mutex joining;
  static Node* node = nullptr;
  const std::lock_guard guard(joining);
  if (node != nullptr) return *node;
  node = new Node();
  static constexpr auto unlock = [] {
    joining.unlock();
    node->mutex_.unlock();
    node->turnstile_.unlock();
  };
  ::pthread_atfork(
      [] {
        node->turnstile_.lock();
        node->mutex_.lock();
        joining.lock();
      },
      unlock,
      [] {
        node->leave_parent();
        unlock();
      });
  return *node;
}

Node::Node() {
  adapters.resize(topology().devices);
  for (unsigned index = 0; index < adapters.size(); ++index) {
    Adapter& adapter = adapters[index];
    adapter.index = index;
    adapter.node_type = IBV_NODE_CA;
    adapter.transport_type = IBV_TRANSPORT_IB;
    set_text(adapter.name, device_name(index));
    set_text(adapter.dev_name, "uverbs" + std::to_string(index));
    set_text(adapter.dev_path, directory.path() / "sys/class/infiniband_verbs" / adapter.dev_name);
    set_text(adapter.ibdev_path, directory.path() / "sys/class/infiniband" / adapter.name);
  }
}

/// A child is a new node, with no agent yet. Its copies of the parent's sockets would hide the parent's death.
void Node::leave_parent() {
  const NoCancel no_cancel;
  for (const auto& [socket, channel] : channels_) channel->close();
  for (const auto& [number, qp] : queue_pairs) {
    qp->number = 0;
    qp->sends.clear();
    qp->transmitted = 0;
  }
  channels_.clear();
  outbound_.clear();
  queue_pairs.clear();
  contexts.clear();
  responder.clear();
  memory = {};
  borrower.leave_parent();
  listener_ = {};
  poller_ = {};
  timer_ = {};
  alarm_ = Clock::time_point::max();
  listening_node = id_ = 0;
  attached_ = false;
}

// While the agent stays awake, the lock is held for less time than a sleeper would take to wake.
void Node::acquire(std::mutex& mutex) const {
  if (mutex.try_lock()) return;
  const auto until = std::min(awake_until_.load(), Clock::now() + std::chrono::microseconds(50));
  while (Clock::now() < until) {
    if (mutex.try_lock()) return;
  }
  mutex.lock();
}

Node::Lock::Lock() : node_(instance()) {
  node_.acquire(node_.turnstile_);
  const std::lock_guard turn(node_.turnstile_, std::adopt_lock);
  node_.acquire(node_.mutex_);
}

Node::Lock::~Lock() {
  node_.flush();
  node_.mutex_.unlock();
}

std::uint32_t Node::id() {
  if (id_ == 0) {
    label_ = label_from_environment();  // A child may have been given its own.
    id_ = ++directory.shared().last_node;
  }
  return id_;
}

void Node::attach() {
  if (!attached_) log(EventKind::attached, {});
  attached_ = true;
}

void Node::start() {
  attach();
  if (poller_) return;
  listener_ = directory.listen(id());
  listening_node = id();
  start_agent();
  review();
}

void Node::log(EventKind kind, const Subject& subject, const Outcome& outcome, std::uint32_t access,
               std::optional<std::uint64_t> digest, const FileId& file) {
  directory.log({.kind = kind,
                 .node = id(),
                 .label = label_,
                 .access = access,
                 .subject = subject,
                 .outcome = outcome,
                 .digest = digest,
                 .file = file});
}

QueuePair* Node::queue_pair(std::uint32_t number) const {
  const auto found = queue_pairs.find(number);
  return found == queue_pairs.end() ? nullptr : found->second;
}

}  // namespace objwire::nic
