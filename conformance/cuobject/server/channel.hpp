// A channel: one DC initiator with its own completion queue. One thread uses it at a time.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "common/device.hpp"
#include "cuobjserver.h"

namespace objwire::cuobject {

struct Transfer {
  cuObjOpType_t operation;
  Token token;
  std::uint64_t remote_address;
  std::vector<ibv_sge> local;
  void* async_handle;
};

class Channel {
 public:
  /// Both arguments must outlive the channel.
  Channel(const Device& device, const cuObjRDMATunableParam& settings);

  bool is_idle() const { return pending_.empty(); }
  void post(const Transfer& transfer);

  /// The oldest pending transfer, if it has completed. After a failure, this resets the initiator if the settings
  /// ask for that, and the other pending transfers then never complete.
  std::optional<cuObjAsyncEvent_t> take_completion();

  /// Waits for take_completion. As on a card, the only deadline is the device's own: its time-out and retries.
  ibv_wc_status wait(std::uint32_t first_pause_ns);

 private:
  struct Pending {
    Owned<ibv_ah> address;
    void* async_handle;
  };

  ibv_ah_attr local_route() const;
  void make_ready();
  void reset();

  const Device& device_;
  const cuObjRDMATunableParam& settings_;
  std::deque<Pending> pending_;  // Declared first, so that the addresses outlive the queue pair.
  Owned<ibv_cq> cq_;
  Owned<ibv_qp> qp_;
};

}  // namespace objwire::cuobject
