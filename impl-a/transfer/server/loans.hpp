// The store's own pages, registered for the card to send, and a bounded cache of them.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "base/deadline.hpp"
#include "objwire/storage.hpp"
#include "rdma/region.hpp"

namespace objwire::server {

struct RegisteredLoan {
  Range range;  ///< Of the object.
  Loan loan;
  rdma::LocalRegion region;
};

/// An entry cannot go stale: it holds its loan, so its pages keep their bytes and no other version can take its
/// identity. Dropping entries only gives back memory and disk space. Safe to use from many threads.
class Loans {
 public:
  using Held = std::shared_ptr<const RegisteredLoan>;

  Loans(std::uint64_t capacity, LogHook log) : capacity_(capacity), log_(std::move(log)) {}

  /// Pages that hold the first byte of `wanted`: from the cache, or else exactly that range. Null if none can be had.
  Held borrow(const rdma::DevicePtr& device, const ObjectName& name, ObjectReader& reader, Range wanted);
  /// The whole object, from the cache, for `reads` small reads. It is null until there have been enough of those, over
  /// any requests, to pay for bringing in every page. Being pinned, the pages cannot fault under the CPU.
  Held borrow_whole(const rdma::DevicePtr& device, const ObjectName& name, ObjectReader& reader, std::uint64_t reads);
  /// For an object that is about to change; with no key, for every object of the bucket.
  void forget(const ObjectName& name);
  /// Drops what has not been used for that long.
  void expire(Duration idle);
  /// How often the card has refused a loan's pages, which were then copied.
  std::uint64_t refusals() const { return refusals_; }

 private:
  struct Key {
    std::string bucket;
    std::string key;
    std::string identity;
    const rdma::Device* device = nullptr;
    bool whole = false;
    std::uint64_t offset = 0;

    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    Key key;
    Held held;
    Clock::time_point used;
  };
  using Entries = std::list<Entry>;

  Held find(const Key& key);
  Held lend(const rdma::DevicePtr& device, const Key& key, ObjectReader& reader, Range wanted);
  bool is_worth_keeping(const Key& key, std::uint64_t object_size);
  void note_refusal(const Error& error);
  /// Counts reads, and says whether they have reached `price`.
  bool pay(const Key& key, std::uint64_t reads, std::uint64_t price);
  void keep(const Key& key, const Held& held);
  /// Moves it to a list that the caller destroys after unlocking, since deregistering is slow.
  void drop(Entries::iterator entry, Entries& dropped);

  const std::uint64_t capacity_;
  const LogHook log_;
  std::atomic<std::uint64_t> refusals_ = 0;
  std::mutex mutex_;
  Clock::time_point resume_at_;  ///< No new loan is asked for until then.
  Clock::time_point next_warning_;
  std::uint64_t size_ = 0;
  Entries by_use_;  ///< The least recently used comes first.
  std::map<Key, Entries::iterator> by_key_;
  std::map<Key, std::uint64_t> paid_;
};

}  // namespace objwire::server
