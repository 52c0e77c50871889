// A client's queue pairs. They are passive: nothing is posted to them, and nothing completes.
#pragma once

#include "verbs/device.hpp"

struct ibv_cq;
struct ibv_srq;
struct ibv_qp;

namespace b::verbs {

/// It is made for a usable port, and keeps the address and the MTU that the port had then.
class Responder {
 public:
  /// A DC target, ready for any server. Null if the device has no DC.
  static std::unique_ptr<Responder> dc_target(const Device& device, const Port& port);
  /// The client's end of an RC connection, which is ready after connect().
  static std::unique_ptr<Responder> rc_end(const Device& device, const Port& port);

  /// Throws Unreachable if the server's address cannot be resolved.
  void connect(const QueuePairAddress& server, const RcParameters& agreed);
  QueuePairAddress address() const;
  /// Whether `port` is usable, and still has that address and MTU.
  bool fits(const Port& port) const;

 private:
  Responder(const Device& device, const Port& port);

  const Device& device_;
  Route route_;
  uint16_t mtu_;
  Owner<ibv_cq> completions_;
  Owner<ibv_srq> receives_{nullptr, nullptr};
  Owner<ibv_qp> qp_{nullptr, nullptr};
};

}  // namespace b::verbs
