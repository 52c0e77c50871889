// The client's devices, and which of them to name next (spec/multipath.md).
#pragma once

#include <array>

#include "base/deadline.hpp"
#include "rdma/target.hpp"

namespace objwire::client {

/// One device. Safe to use from many threads.
class Path {
 public:
  explicit Path(rdma::DevicePtr port) : device(std::move(port)) {}

  const rdma::DevicePtr device;

  /// Made on first use, and again when the port's address or MTU has changed.
  Result<std::shared_ptr<rdma::Target>> dc_target();

  void note_success(Transport transport);
  /// Rests that transport on this device, for twice as long each time, and then gives it a trial (PATH-4, RC-9).
  void note_failure(Transport transport);
  /// Puts the device behind the others for a while (PATH-6).
  void note_decline();
  /// The end of a rest, or of the time behind the others. The epoch if there is none.
  Clock::time_point resting_until(Transport transport) const;
  Clock::time_point declined_until() const;

  /// For a device that could not revoke a grant: closes its targets, and never uses it again.
  void retire();
  bool usable() const { return !retired_ && device->port()->usable(); }

 private:
  struct Rest {
    Duration length{};
    Clock::time_point until;
  };

  mutable std::mutex mutex_;
  std::array<Rest, 2> rests_;  ///< By transport.
  Clock::time_point declined_until_;
  std::shared_ptr<rdma::Target> dc_target_;
  std::vector<std::weak_ptr<rdma::Target>> dc_targets_;  ///< With those that only windows still use.
  std::atomic<bool> retired_ = false;
};

/// A device, and a transport to use on it.
struct Route {
  Path* path = nullptr;
  Transport transport = Transport::dc;
};

class Paths {
 public:
  /// Fails only if a device that was asked for by name cannot be used.
  static Result<Paths> open(const RdmaConfig& config);

  std::size_t size() const { return paths_.size(); }
  /// The devices whose ports are up. Fails if there is none.
  Result<std::vector<Path*>> usable() const;
  /// The routes over the transports that the server takes, best first. Requests with different values of `lane` start
  /// from different devices, as far as those are equally good. Fails if there is no route.
  Result<std::vector<Route>> ranked(bool dc, bool rc, std::size_t lane) const;

 private:
  std::vector<std::unique_ptr<Path>> paths_;
  Error absence_{ErrorKind::rdma, "every RDMA port is down"};
};

}  // namespace objwire::client
