// How a server served a ring. A client's ring cannot be seen, so there only the bounds are compared.
#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"

namespace objwire::judge {
namespace {

using trace::never;
using trace::RingEntry;
using trace::Stamp;
using wire::RingLayout;

constexpr std::int64_t expiry_grace_ms = 1000;
constexpr std::int64_t idle_operations_a_second = 200;

/// An operation, and its place in the ring or the window.
struct Placed {
  const Access* access;
  Span span;
};

struct Operations {
  std::vector<Placed> fetches;  // READs of the ring. Each list is in the order of posting.
  std::vector<Placed> completions;
  std::vector<Placed> data;
};

std::string describe_operation(const View& view, const Access& access) {
  const trace::Segment& place = view.x.ring->place;
  if (access.remote.rkey != place.rkey || view.x.window->offset_of(access.remote))
    return describe(access, *view.x.window);
  return fmt::format("a {} of {} bytes at ring offset {}", access.write ? "WRITE" : "READ", access.remote.length,
                     static_cast<std::int64_t>(access.remote.address - place.address));
}

Operations sort_operations(const Model& model, const View& view, ReadingAudit& audit) {
  const RingLayout layout{view.x.ring->slots};
  const Control* close = model.served.closing(view);
  Operations operations;
  for (const Access* access : view.accesses) {
    if (close != nullptr && access->posted > close->view.x.answered)
      audit.note(Aspect::idle_after_close,
                 "the server answered QueueClosed, and then posted " + describe_operation(view, *access), access);
    const std::uint64_t length = access->remote.length;
    const auto in_ring = offset_in(*view.x.ring, access->remote);
    const auto in_window = view.x.window->offset_of(access->remote);
    if (in_ring && !access->write) {
      operations.fetches.push_back({access, {*in_ring, length}});
    } else if (in_ring >= layout.completion(0) && *in_ring % RingLayout::word == 0 && length % RingLayout::word == 0) {
      operations.completions.push_back({access, {*in_ring, length}});
    } else if (in_window && access->write) {
      operations.data.push_back({access, {*in_window, length}});
    } else if (in_ring != RingLayout::end || length != RingLayout::word) {
      audit.note(Aspect::operation_bounds, "the server posted " + describe_operation(view, *access), access);
    }
  }
  return operations;
}

/// A ring that the runner wrote.
class RingReplay {
 public:
  RingReplay(const Model& model, const Control& open, const Catalogue& catalogue, ReadingAudit& audit)
      : model_(model),
        audit_(audit),
        view_(open.view),
        ring_(*view_.x.ring),
        window_(*view_.x.window),
        layout_{ring_.slots},
        catalogue_(catalogue),
        lifetime_ms_(open.answer.body.AsQueueOpened()->lifetime_ms),
        close_(model.served.closing(view_)),
        fence_(model.served.clean_fence(*ow1_of(view_))),
        completed_by_(ring_.entries.size()) {
    for (const RingEntry& entry : ring_.entries) {
      due_.push_back(entry.ticket_off_by == 0 ? wire::due_status(entry.read, catalogue.sizes, ow1_of(view_)->size())
                                              : ReadStatus::invalid);
    }
  }

  void check(const Operations& operations) {
    check_completion_writes(operations);
    check_data_writes(operations);
    for (std::uint64_t ticket = 0; ticket < ring_.entries.size(); ++ticket) {
      check_entry(ticket);
      if (completed_by_[ticket] != nullptr) check_order(ticket, operations);
    }
    check_memory();
    check_end();
    check_rest();
  }

 private:
  struct Ban {
    Aspect aspect;
    std::string_view because;
  };

  std::string name(std::uint64_t ticket) const { return describe(ring_.entries[ticket].read, ticket, "entry"); }

  // What forbade the server to act on an entry at that moment.
  std::optional<Ban> ban_on(std::uint64_t ticket, Stamp when) const {
    const bool after_bad_tail = ring_.bad_tail < when;
    if (ticket >= ring_.entries.size() || ring_.entries[ticket].written > when)
      return after_bad_tail ? Ban{Aspect::idle_after_bad_tail, "only an invalid tail had published it"}
                            : Ban{Aspect::operation_bounds, "no entry was waiting for that"};
    const RingEntry& entry = ring_.entries[ticket];
    if (after_bad_tail && entry.published >= ring_.bad_tail)
      return Ban{Aspect::idle_after_bad_tail, "only an invalid tail, or a later one, had published it"};
    if (entry.published > when) return Ban{Aspect::fetched_before_use, "no tail had published it"};
    if (close_ != nullptr && close_->view.x.answered < entry.published)
      return Ban{Aspect::idle_after_close, "it was published after QueueClosed"};
    if (fence_ != nullptr && fence_->view.x.answered < entry.published)
      return Ban{Aspect::idle_after_fence, "it was published after a successful fence"};
    if (entry.published_ms > ring_.answered_ms + lifetime_ms_ + expiry_grace_ms)
      return Ban{Aspect::idle_after_lifetime, "it was published more than a second after the lifetime had passed"};
    return std::nullopt;
  }

  // Each slot's completions go to its tickets in turn.
  void check_completion_writes(const Operations& operations) {
    std::vector<std::uint64_t> laps(ring_.slots);
    for (const auto& [access, span] : operations.completions) {
      for (std::uint64_t at = span.offset; at < span.end(); at += RingLayout::word) {
        const std::uint64_t slot = (at - layout_.completion(0)) / RingLayout::word;
        const std::uint64_t ticket = slot + layout_.slots * laps[slot]++;
        if (const auto ban = ban_on(ticket, access->posted)) {
          audit_.note(ban->aspect,
                      fmt::format("the server posted a result for slot {}, though {}", slot, ban->because));
        } else {
          completed_by_[ticket] = access;
        }
      }
    }
  }

  void check_data_writes(const Operations& operations) {
    for (const auto& [access, span] : operations.data) {
      std::vector<Span> open;
      std::optional<Ban> ban;
      for (std::uint64_t ticket = 0; ticket < ring_.entries.size(); ++ticket) {
        const Span destination = wire::destination(ring_.entries[ticket].read);
        if (due_[ticket] != ReadStatus::ok || !wire::overlap(destination, span) ||
            ring_.entries[ticket].written > access->posted)
          continue;
        if (const auto found = ban_on(ticket, access->posted)) {
          ban = found;
        } else if (completed_by_[ticket] == nullptr || completed_by_[ticket]->posted > access->posted) {
          open.push_back(destination);
        }
      }
      if (covers(wire::joined(std::move(open)), span)) continue;
      const std::string what = "the server posted " + describe(*access, window_);
      if (ban) {
        audit_.note(ban->aspect, fmt::format("{} for an entry, though {}", what, ban->because));
      } else {
        audit_.note(ring_.bad_tail < access->posted ? Aspect::idle_after_bad_tail : Aspect::operation_bounds,
                    what + ", outside the destinations of the serviceable reads that had no result yet");
      }
    }
  }

  // Whether the queue may have ended, or been held up, in a way that End need not show.
  bool may_have_stopped() const {
    const wire::Token& token = *ow1_of(view_);
    return view_.x.disturbed || !window_.usable || !model_.facts.trace.restarts.empty() ||
           std::ranges::any_of(
               model_.served.controls,
               [&](const Control& c) { return c.names(token) || (!token.dc && c.request.body.AsDisconnect()); }) ||
           (!token.dc && std::ranges::any_of(model_.facts.served, [&](const View& other) {
             return other.x.window && other.x.window->target == window_.target &&
                    (other.x.disturbed || !other.x.window->usable);
           }));
  }

  void check_entry(std::uint64_t ticket) {
    const RingEntry& entry = ring_.entries[ticket];
    // An entry that the server must leave alone is itself the test.
    if (const auto ban = ban_on(ticket, never); ban && ban->aspect != Aspect::fetched_before_use)
      audit_.compare(ban->aspect);
    if (entry.overdue && ring_.end == 0 && !may_have_stopped()) {
      audit_.note(Aspect::read_status,
                  fmt::format("{} had no result after 5 seconds; its slot held {:#x}", name(ticket), entry.completion));
    }
    const auto status = wire::status_in(entry.completion, ticket);
    if (!status) return;
    if (const auto ban = ban_on(ticket, entry.seen))
      return audit_.note(ban->aspect,
                         fmt::format("the server wrote a result for {}, though {}", name(ticket), ban->because));
    audit_.compare(Aspect::read_status);
    if (const auto wrong = wrong_status(model_, view_, catalogue_, entry.read, due_[ticket], *status, entry.seen))
      return audit_.note(Aspect::read_status,
                         fmt::format("{}{} {}", name(ticket),
                                     entry.ticket_off_by == 0 ? "" : ", which does not hold its ticket,", *wrong));
    const auto expected = status == ReadStatus::ok ? catalogue_.bytes_of(entry.read) : std::nullopt;
    if (expected) audit_.compare(Aspect::read_bytes);
    if (expected && entry.found != *expected)
      audit_.note(Aspect::read_bytes, fmt::format("{} has the result ok, but in its destination {}", name(ticket),
                                                  describe_difference(entry.found, *expected)));
  }

  // When the first READ that can have seen this store of the tail had completed.
  Stamp first_sight(Stamp published, const Operations& operations) {
    const auto [place, is_new] = sights_.try_emplace(published, never);
    if (!is_new) return place->second;
    for (const auto& [access, span] : operations.fetches) {
      if (access->posted > place->second) break;
      if (span.offset == RingLayout::tail && access->succeeded() && access->landed > published)
        place->second = std::min(place->second, access->completed);
    }
    return place->second;
  }

  static std::span<const Placed> between(const std::vector<Placed>& list, Stamp from, Stamp to) {
    const auto posted = [](const Placed& placed) { return placed.access->posted; };
    const auto first = std::ranges::upper_bound(list, from, {}, posted);
    return {first, std::max(first, std::ranges::lower_bound(list, to, {}, posted))};
  }

  static bool is_flushed(const Access& write, Stamp by, const Operations& operations) {
    return std::ranges::any_of(between(operations.fetches, write.posted, by), [&](const Placed& fetch) {
      const Access& read = *fetch.access;
      return read.succeeded() && read.completed < by &&
             (read.source == write.source || (write.succeeded() && write.completed < read.posted));
    });
  }

  void check_order(std::uint64_t ticket, const Operations& operations) {
    const RingEntry& entry = ring_.entries[ticket];
    const Stamp completed = completed_by_[ticket]->posted;
    const Span destination = wire::destination(entry.read);
    Stamp acted = completed;
    std::vector<Span> written;
    for (const auto& [access, span] : between(operations.data, entry.published, completed)) {
      if (due_[ticket] != ReadStatus::ok || !wire::overlap(span, destination)) continue;
      acted = std::min(acted, access->posted);
      written.push_back(span);
      audit_.compare(Aspect::flushed);
      if (!is_flushed(*access, completed, operations)) {
        audit_.note(Aspect::flushed,
                    fmt::format("the server posted the result of {} without first completing a barrier READ for {}",
                                name(ticket), describe(*access, window_)),
                    completed_by_[ticket]);
      }
    }
    if (due_[ticket] == ReadStatus::ok && wire::status_in(entry.completion, ticket) == ReadStatus::ok &&
        !covers(wire::joined(std::move(written)), destination))
      audit_.note(Aspect::read_bytes,
                  fmt::format("the server posted the result ok for {} before it had posted WRITEs for all its bytes",
                              name(ticket)));

    audit_.compare(Aspect::fetched_before_use);
    std::vector<Span> fetched;
    for (const Placed& fetch : between(operations.fetches, first_sight(entry.published, operations), acted))
      fetched.push_back(fetch.span);
    if (!covers(wire::joined(std::move(fetched)), {layout_.entry(ticket), RingLayout::entry_size})) {
      audit_.note(Aspect::fetched_before_use,
                  fmt::format("the server acted on {} without having posted a READ of it after one of the tail "
                              "that published it had completed",
                              name(ticket)));
    }
  }

  // The runner has put the poison back under each good read whose completion it saw.
  void check_memory() {
    const Aspect stray = ring_.bad_tail != never ? Aspect::idle_after_bad_tail : Aspect::operation_bounds;
    if (ring_.damage) audit_.note(stray, "the ring changed where no WRITE was due: " + *ring_.damage);
    if (window_.guard_damage)
      audit_.note(Aspect::operation_bounds, "memory beside the window changed: " + *window_.guard_damage);
    if (!window_.at_end) return;
    std::vector<Span> unfinished;
    for (std::uint64_t ticket = 0; ticket < ring_.entries.size(); ++ticket) {
      const RingEntry& entry = ring_.entries[ticket];
      if (due_[ticket] == ReadStatus::ok && entry.seen == never && entry.published != never && !ban_on(ticket, never))
        unfinished.push_back(wire::destination(entry.read));
    }
    const auto at = change_outside(*window_.at_end, *window_.before, unfinished);
    if (!at) return;
    audit_.note(stray,
                "the window changed outside the destinations of the serviceable reads that had no result yet: " +
                    describe_change(*window_.at_end, *window_.before, *at),
                nullptr, true);
  }

  void check_end() {
    if (ring_.bad_tail != never) audit_.compare(Aspect::idle_after_bad_tail);
    if (ring_.end_awaited && !may_have_stopped()) audit_.compare(Aspect::end_written);
    if (ring_.end == wire::end_bad_tail && ring_.bad_tail == never) {
      audit_.note(Aspect::read_status,
                  "the server ended the queue for an invalid tail, although every tail had been valid");
    } else if (ring_.end == wire::end_expired && ring_.end_ms < lifetime_ms_ * 9 / 10) {
      audit_.note(Aspect::read_status,
                  fmt::format("the server ended the queue as expired after {} ms, and its lifetime was {} ms",
                              ring_.end_ms, lifetime_ms_));
    } else if (ring_.end_awaited && !may_have_stopped() && (ring_.end == 0 || ring_.end > wire::end_stopped)) {
      audit_.note(Aspect::end_written,
                  fmt::format("{}, and the end code is {}",
                              ring_.bad_tail != never ? "the tail was invalid" : "the lifetime passed", ring_.end));
    }
  }

  void check_rest() {
    if (!ring_.rest) return;
    if (model_.has(Evidence::access_log)) audit_.compare(Aspect::quiet_at_rest);
    const std::int64_t ms = ring_.rest->ms;
    const auto count = std::ranges::count_if(view_.accesses, [&](auto* access) {
      return ring_.rest->from < access->posted && access->posted < ring_.rest->to;
    });
    // There may be an operation at each end of the period.
    if (count > idle_operations_a_second * ms / 1000 + 2)
      audit_.note(Aspect::quiet_at_rest,
                  fmt::format("the server posted {} operations in {} ms for a queue that was idle", count, ms));
  }

  const Model& model_;
  ReadingAudit& audit_;
  const View& view_;
  const trace::Ring& ring_;
  const trace::Window& window_;
  const RingLayout layout_;
  const Catalogue& catalogue_;
  const std::int64_t lifetime_ms_;
  const Control* close_;
  const Control* fence_;
  std::vector<ReadStatus> due_;              // The index is the read's ticket.
  std::vector<const Access*> completed_by_;  // The same.
  std::map<Stamp, Stamp> sights_;
};

}  // namespace

void audit_queue(const Model& model, const Control& open, const Catalogue* catalogue, ReadingAudit& audit) {
  const View& view = open.view;
  if (!view.x.ring) return;
  const Operations operations = sort_operations(model, view, audit);
  if (!view.accesses.empty() && model.served.closing(view) != nullptr) audit.compare(Aspect::idle_after_close);
  if (catalogue == nullptr || !view.x.ring->own) return;
  if (!operations.completions.empty()) audit.compare(Aspect::operation_bounds);
  RingReplay(model, open, *catalogue, audit).check(operations);
}

}  // namespace objwire::judge
