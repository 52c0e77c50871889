#include "device/completion_queue.hpp"

#include <sched.h>

#include <bit>

namespace objwire::nic {

void CompletionQueue::resize(std::int64_t entries) {
  const std::lock_guard lock(mutex_);
  require(entries >= 1 && entries <= limits::completions, "the completion queue's size is out of range");
  const std::uint64_t rounded = std::bit_ceil(static_cast<std::uint64_t>(entries) + 1) - 1;
  require(rounded >= entries_.size(), "the completion queue holds more entries than that");
  constexpr std::uint64_t entry_size = 64;
  pinned_ = PinnedPages(0, (rounded + 1) * entry_size);
  cqe = static_cast<int>(rounded);
}

void CompletionQueue::push(const Entry& entry, bool solicited) {
  const std::lock_guard lock(mutex_);
  if (overrun_) return;
  ibv_cq* const self = handle_for_program();
  if (entries_.size() > static_cast<std::size_t>(cqe)) {
    overrun_ = true;
    Context::of(context).events.push({.element = {.cq = self}, .event_type = IBV_EVENT_CQ_ERR}, self);
    return;
  }
  entries_.push_back(entry);
  const bool urgent = solicited || entry.completion.status != IBV_WC_SUCCESS;
  if (channel != nullptr && (armed_ == Armed::any || (armed_ == Armed::solicited && urgent))) {
    armed_ = Armed::no;
    static_cast<CompletionChannel*>(channel)->events.push({.element = {.cq = self}}, self);
  }
}

int CompletionQueue::poll(int count, ibv_wc* completions) {
  std::unique_lock lock(mutex_);
  int taken = 0;
  for (; taken < count && !entries_.empty(); entries_.pop_front()) {
    const Entry& entry = entries_.front();
    completions[taken++] = entry.completion;
    if (entry.freed != nullptr) *entry.freed = entry.slot;
  }
  if (taken == 0 && overrun_) return -EOVERFLOW;
  // A program that spins here shares its cores with the agents that it is waiting for.
  empty_polls_ = taken > 0 ? 0 : empty_polls_ + 1;
  if (empty_polls_ > 16) {
    lock.unlock();
    ::sched_yield();
  }
  return taken;
}

void CompletionQueue::arm(bool solicited_only) {
  const std::lock_guard lock(mutex_);
  empty_polls_ = 0;
  if (armed_ != Armed::any) armed_ = solicited_only ? Armed::solicited : Armed::any;
}

void CompletionQueue::purge(const void* source) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.source == source; });
}

}  // namespace objwire::nic
