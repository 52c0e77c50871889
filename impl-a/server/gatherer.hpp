// Moving small reads from storage to a window, for a batch or a queue.
#pragma once

#include "server/exchange.hpp"

namespace objwire::server {

class Gatherer {
 public:
  /// Authorises and opens each object, as GetObject would (BAT-3, QUE-3).
  Gatherer(Exchange& exchange, const std::vector<ObjectVersion>& objects);

  const std::vector<ObjectState>& states() const { return states_; }
  std::uint64_t bytes() const { return bytes_; }

  /// Gives each read its status, and posts the WRITEs of those that are `ok`, joining any that touch. It does not wait
  /// for the last of them. Every call has the same `access`.
  Result<void> deliver(Access& access, std::span<const Read> reads, std::span<ReadStatus> statuses);

 private:
  struct Source {
    ObjectName name;
    std::shared_ptr<Storage> view;
    std::unique_ptr<ObjectReader> reader;
    std::vector<Fetch> fetches;  ///< Into the current slot, in the order of their reads.
    std::size_t posted = 0;
  };

  /// Takes as many reads as the slot holds, and returns how many.
  std::size_t plan(const Access& access, std::span<const Read> reads, std::span<ReadStatus> statuses);
  void fill(const Access& access, Source& source);
  Result<void> post(Access& access, std::span<const Read> reads, std::span<ReadStatus> statuses);
  Result<void> write(Access& access, Bytes bytes, std::uint64_t at);

  Loans& loans_;
  std::vector<ObjectState> states_;
  std::vector<Source> sources_;
  std::size_t turn_ = 0;
  std::array<Access::Ticket, Staging::kSlots> tickets_{};
  std::uint64_t bytes_ = 0;
};

}  // namespace objwire::server
