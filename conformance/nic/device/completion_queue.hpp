#pragma once

#include <atomic>

#include "device/objects.hpp"

namespace objwire::nic {

/// Has a lock of its own, so that a program that polls never keeps the agent waiting.
class CompletionQueue : public ibv_cq_ex {
 public:
  static CompletionQueue& of(ibv_cq* cq) { return *static_cast<CompletionQueue*>(reinterpret_cast<ibv_cq_ex*>(cq)); }
  ibv_cq* handle_for_program() { return ibv_cq_ex_to_cq(this); }

  struct Entry {
    ibv_wc completion{};
    const void* source = nullptr;  // Its queue pair.
    // Polling the entry frees the send queue's slots up to `slot`, as on hardware.
    std::atomic<std::uint64_t>* freed = nullptr;
    std::uint64_t slot = 0;
  };

  void resize(std::int64_t entries);
  void push(const Entry& entry, bool solicited);
  /// It has the contract of ibv_poll_cq.
  int poll(int count, ibv_wc* completions);
  void arm(bool solicited_only);
  /// Drops the entries of a queue pair that is being reset or destroyed.
  void purge(const void* source);

  unsigned users = 0;  // Guarded by the node's lock.
  std::mutex batch;    // Held from ibv_start_poll to ibv_end_poll, for `current`.
  ibv_wc current{};

 private:
  enum class Armed : std::uint8_t { no, solicited, any };
  std::mutex mutex_;
  std::deque<Entry> entries_;
  Armed armed_ = Armed::no;
  PinnedPages pinned_;
  bool overrun_ = false;
  unsigned empty_polls_ = 0;
};

}  // namespace objwire::nic
