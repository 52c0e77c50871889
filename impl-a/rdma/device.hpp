// One port of an RDMA device.
#pragma once

#include <atomic>
#include <mutex>

#include "rdma/port.hpp"

namespace objwire::rdma {

using PortPtr = std::shared_ptr<const Port>;

/// Safe to use from many threads. Whatever is made from it keeps it alive.
class Device {
 public:
  /// The configured devices. Fails, with the reason, if there is none or a named one cannot be used.
  static Result<std::vector<std::shared_ptr<Device>>> open_all(const RdmaConfig& config);

  const std::string& name() const { return name_; }
  const RdmaConfig& config() const { return config_; }
  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  bool has_dc() const { return has_dc_; }
  /// The most READs in flight on an RC queue pair, in either role.
  std::uint8_t read_depth() const { return read_depth_; }

  /// The port as it is now. The card is asked only after it has reported a change.
  PortPtr port() const;
  ibv_ah_attr route(const Source& from, const PortAddress& to) const;
  /// Spreads completion queues over the card's interrupts.
  int next_completion_vector() const;

 private:
  static Result<std::shared_ptr<Device>> open(ibv_device* device, const RdmaConfig& config);

  std::string name_;
  RdmaConfig config_;
  Handle<ibv_context> context_;
  Handle<ibv_pd> domain_;
  bool has_dc_ = false;
  std::uint8_t read_depth_ = 0;
  mutable std::atomic<unsigned> completion_queues_ = 0;

  mutable std::mutex mutex_;
  mutable PortPtr port_;
  mutable bool stale_ = false;
};

using DevicePtr = std::shared_ptr<Device>;

}  // namespace objwire::rdma
