// What a client reported of its batches and queues, against what their buffers held.
#pragma once

#include "model/model.hpp"

namespace objwire::judge {

/// The ReadBatch or OpenQueue requests that were sent while the call ran.
std::vector<const Control*> requests_of(const Model& model, const trace::Call& call);
bool is_fenced(const Model& model, const View& request, trace::Stamp when);
/// The calls of one kind on the queue that `open` opened.
std::vector<const CallView*> calls_on(const Model& model, const CallView& open, trace::Call::Kind kind);

/// The reads that a call reported as delivered.
struct DeliveredReads {
  bool compared = false;             // There was one whose right bytes are known.
  std::optional<std::string> wrong;  // About the first that is wrong.
  bool mixed = false;                // That one is only of another version than an earlier one.
};
DeliveredReads delivered_reads(const Model& model, const CallView& view);

/// The call whose request a probe of a batch or a queue used, if it had returned by then and no successful fence had
/// released the token. Otherwise null.
const CallView* returned_owner(const Model& model, const trace::Probe& probe);

/// A change to a queue's buffer at the end of the case. The suite had put the poison back under each read that
/// returned.
struct QueueBufferChange {
  std::string seen;
  const CallView* last_read = nullptr;  // The last call that had a destination there.
};
std::optional<QueueBufferChange> queue_buffer_change(const Model& model, const CallView& open);

}  // namespace objwire::judge
