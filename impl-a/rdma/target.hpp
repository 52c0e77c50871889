// A client's queue pair, which only answers.
#pragma once

#include <atomic>
#include <mutex>

#include "rdma/device.hpp"

namespace objwire::rdma {

class Target {
 public:
  static Result<std::shared_ptr<Target>> open_dc(DevicePtr device);
  /// Needs connect() before use.
  static Result<std::shared_ptr<Target>> open_rc(DevicePtr device);
  ~Target() { close(); }

  std::uint32_t number() const { return number_; }
  /// The port as it was when the target was made. It has an address.
  const Port& port() const { return *port_; }
  Result<void> connect(const RcEndpoint& peer);
  /// Ends all access through this target. Any thread may call it, at any time after connect().
  void close();
  bool closed() const { return pair_ == nullptr; }

 private:
  static Result<std::shared_ptr<Target>> create(DevicePtr device);
  void adopt(Handle<ibv_qp> pair);

  DevicePtr device_;
  PortPtr port_;
  Handle<ibv_cq> completions_;
  Handle<ibv_srq> receives_;
  std::mutex closing_;
  std::atomic<ibv_qp*> pair_ = nullptr;
  std::uint32_t number_ = 0;
};

}  // namespace objwire::rdma
