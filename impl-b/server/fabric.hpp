// The server's RDMA resources, and their loan to one transfer at a time.
#pragma once

#include <deque>
#include <functional>

#include "verbs/address_handles.hpp"
#include "verbs/initiator.hpp"

namespace b {

/// A staging buffer and a DC initiator. A transfer has a lane to itself, so neither its bytes nor its failure reach
/// another (CON-1, CON-2).
struct Lane {
  static constexpr size_t bytes = 1 << 20;
  explicit Lane(const verbs::Device& device) : region(device, buffer(), verbs::Access::local) {}
  std::span<char> buffer() const { return {memory.get(), bytes}; }

  std::unique_ptr<char[]> memory{new char[bytes]};
  verbs::Region region;
  std::shared_ptr<verbs::Initiator> dc;
  std::shared_ptr<const verbs::Port> dc_port;  ///< The state of the port for which `dc` was made.
};

class Fabric {
 public:
  using Loan = std::unique_ptr<Lane, std::function<void(Lane*)>>;

  explicit Fabric(std::unique_ptr<verbs::Device> device);

  const verbs::Device& device() const { return *device_; }
  /// Gives the completion queues in turn. Each has a completion vector and a thread of its own.
  verbs::Completions& completions() { return completions_[turn_++ % completions_.size()]; }
  verbs::AddressHandles& handles() { return handles_; }
  bool has_dc() const { return has_dc_; }
  /// Waits a few seconds for a lane, and then throws 503 (CON-5). Throws verbs::Error if not even one can be
  /// registered.
  Loan borrow();

 private:
  bool ready_a_lane();

  std::unique_ptr<verbs::Device> device_;
  std::deque<verbs::Completions> completions_;
  std::atomic<size_t> turn_ = 0;
  verbs::AddressHandles handles_;
  bool has_dc_ = false;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Lane>> idle_;
  size_t lent_ = 0;
};

}  // namespace b
