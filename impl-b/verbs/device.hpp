// One port of an RDMA device, and memory registered with it. No header of this layer exposes libibverbs.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "verbs/port.hpp"

struct ibv_pd;
struct ibv_mr;
struct ibv_ah_attr;

namespace b::verbs {

/// A verb failed locally.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The peer's address cannot be resolved, so the path to it is dead (spec/multipath.md).
struct Unreachable : Error {
  using Error::Error;
};

/// Owns a verbs object.
template <typename T>
using Owner = std::unique_ptr<T, int (*)(T*)>;

/// Thread-safe.
class Device {
 public:
  Device(Owner<ibv_context> context, Settings settings);

  const std::string& name() const { return settings_.device; }
  const Settings& settings() const { return settings_; }
  /// The port as it is now. It is queried again only after an asynchronous event, and the pointer stays the same for
  /// as long as the state does.
  std::shared_ptr<const Port> port() const;
  uint8_t reads_served() const { return reads_served_; }
  uint8_t reads_initiated() const { return reads_initiated_; }
  int completion_vectors() const;
  /// Gives the completion vectors in turn.
  int next_vector() const;
  /// False if DC is sure to be absent. Only creating a DC queue pair shows that it is present.
  bool may_have_dc() const;

  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  ibv_ah_attr address_vector(const Route& from, const Address& to) const;

 private:
  Settings settings_;
  Owner<ibv_context> context_;
  Owner<ibv_pd> domain_;
  uint8_t reads_served_ = 0;
  uint8_t reads_initiated_ = 0;
  mutable std::atomic<unsigned> vector_turn_;
  mutable std::mutex port_mutex_;
  mutable std::shared_ptr<const Port> port_;
  mutable bool port_is_stale_ = false;
};

/// Every device, those whose port is active first. If `settings` names one, it is that one, or else this throws.
std::vector<std::unique_ptr<Device>> open_devices(const Settings& settings);

enum class Access { local, remote_write, remote_read, remote_both };
/// Whether the card may reorder its writes to the memory, which is faster on many hosts. Only a queue's ring and
/// window need the strict order (spec/queue.md).
enum class Ordering { relaxed, strict };

/// A registration, which destroying it revokes. Remote access uses an address that no other has had (INV-3).
class Region {
 public:
  Region(const Device& device, std::span<char> memory, Access access, Ordering ordering = Ordering::relaxed);
  /// `part` lies within the registered memory.
  Segment window(std::span<const char> part) const;
  uint32_t local_key() const;

 private:
  const char* start_;
  uint64_t address_;
  Owner<ibv_mr> region_;
};

}  // namespace b::verbs
