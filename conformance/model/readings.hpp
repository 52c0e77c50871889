// What a server did for a batch or a queue, against what the request and its objects call for.
#pragma once

#include <map>
#include <set>

#include "model/reads.hpp"

namespace objwire::judge {

/// One aspect of a batch or a queue that can be compared with what the specification requires.
enum class Aspect {
  // These apply to batches and queues.
  no_access_unless_signed,
  no_access_if_refused,
  answer,
  object_readable,
  object_state,
  read_status,
  read_bytes,
  operation_bounds,
  // This applies only to batches.
  done_after_writes,
  // These apply only to queues.
  fetched_before_use,
  flushed,
  idle_after_bad_tail,
  idle_after_close,
  idle_after_fence,
  idle_after_lifetime,
  end_written,
  quiet_at_rest,
};

class ReadingAudit {
 public:
  struct Mismatch {
    std::string seen;
    const Access* access = nullptr;  // The operation that shows it, if one does.
    bool is_symptom = false;         // Any other mismatch would explain it.
  };

  void compare(Aspect aspect) { compared.insert(aspect); }
  /// Only the first is kept for each aspect.
  void note(Aspect aspect, std::string seen, const Access* access = nullptr, bool is_symptom = false) {
    mismatches.emplace(aspect, Mismatch{std::move(seen), access, is_symptom});
  }

  bool is_queue = false;
  std::set<Aspect> compared;  // Those for which the situation arose, and the trace showed enough.
  std::map<Aspect, Mismatch> mismatches;
};

/// Audits each ReadBatch and OpenQueue.
std::map<const View*, ReadingAudit> audit_readings(const Model& model);

/// Its parts, for a request that has passed admission. `catalogue` is null unless the answer fits.
void audit_batch(const Model& model, const Control& batch, const Catalogue* catalogue, ReadingAudit& audit);
void audit_queue(const Model& model, const Control& open, const Catalogue* catalogue, ReadingAudit& audit);

}  // namespace objwire::judge
