// This process's place on the fabric: its objects, its connections, and the agent thread that serves them.
#pragma once

#include <set>

#include "device/borrower.hpp"
#include "device/requester.hpp"
#include "device/responder.hpp"

namespace objwire::nic {

/// One lock guards the node, and bytes move only under it. So a call that has changed a key or a queue pair returns
/// only when nothing can use the old one, and ThreadSanitizer sees the order between a post and its completion.
class Node {
 public:
  /// Joins the fabric that OBJWIRE_FABRIC names, the first time. The node is never destroyed.
  static Node& instance();

  /// Holds the node's lock, and sends what was queued when it ends.
  class Lock {
   public:
    Lock();
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    Node* operator->() const { return &node_; }
    Node& operator*() const { return node_; }

   private:
    Node& node_;
  };

  /// Logs `attached`, the first time.
  void attach();
  /// Starts the agent, the first time.
  void start();
  std::uint32_t id();
  std::uint32_t label() const { return label_; }
  void log(EventKind kind, const Subject& subject, const Outcome& outcome = {}, std::uint32_t access = 0,
           std::optional<std::uint64_t> digest = {}, const FileId& file = {});

  QueuePair* queue_pair(std::uint32_t number) const;
  /// A channel to the process that has the queue pair, or null.
  std::shared_ptr<Channel> channel_to(std::uint32_t qpn);

  const Topology& topology() const { return links_.topology; }
  bool is_link_dead(unsigned device) const { return links_.dead[device]; }
  bool is_port_down(unsigned device) const { return links_.port_down[device]; }
  /// Takes in changes to links and traps, and acts on deadlines.
  void review();
  /// Asks for a review at `time`.
  void wake_at(Clock::time_point time);
  /// The same, or sooner, to notice that the owner of a trap or an outage has died.
  void review_by(Clock::time_point time);
  /// Notes work on device memory. While that is frequent the agent does not sleep, since waking outlasts a small copy.
  void stay_awake();

  Directory directory = Directory::of_environment();
  const std::string sysfs_path = directory.path() / "sys";
  std::vector<Adapter> adapters;
  std::set<Context*> contexts;
  std::unordered_map<std::uint32_t, QueuePair*> queue_pairs;
  std::set<std::string> unsupported_calls;  // Those already named on the standard error stream.
  Memory memory;
  DeviceMemory device_memory;
  Borrower borrower{*this};
  Requester requester{*this};
  Responder responder{*this};

 private:
  Node();
  void announce_changes(const Links& before);
  void acquire(std::mutex& mutex) const;
  void start_agent();
  void leave_parent();
  [[noreturn]] void run();
  /// Whether the agent should look for work again without sleeping.
  bool attend_to_devices();
  void dispatch(int fd);
  void watch(int operation, int fd, std::uint32_t events) const;
  void accept_callers();
  void serve(const std::shared_ptr<Channel>& channel);
  void drop(const std::shared_ptr<Channel>& channel);
  void flush() noexcept;

  std::mutex turnstile_;  // Held while waiting for `mutex_`, so that a busy agent cannot take that again first.
  std::mutex mutex_;
  std::uint32_t id_ = 0;
  std::uint32_t label_ = label_from_environment();
  bool attached_ = false;
  Links links_ = links_for(directory, label_);
  Fd listener_;
  Fd poller_;
  Fd timer_;
  Clock::time_point alarm_ = Clock::time_point::max();
  Clock::time_point device_used_;
  std::atomic<Clock::time_point> awake_until_{};
  std::map<int, std::shared_ptr<Channel>> channels_;            // The key is the channel's socket.
  std::map<std::uint32_t, std::shared_ptr<Channel>> outbound_;  // The key is the node at the other end.
};

/// Writes a line to the standard error stream.
void complain(const std::string& message);

}  // namespace objwire::nic
