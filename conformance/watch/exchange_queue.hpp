// The exchanges that are remembered, each judged as it ends and again whenever more is learnt of it.
#pragma once

#include <list>
#include <mutex>
#include <tuple>

#include "bindings/binding.hpp"
#include "io/http_tap.hpp"
#include "watch/access_log.hpp"
#include "watch/tally.hpp"

namespace objwire::watch {

/// Thread-safe. It forgets the oldest exchanges, so its memory is bounded.
class ExchangeQueue {
 public:
  struct Entry;

  /// With `log`, accesses are judged too.
  ExchangeQueue(std::shared_ptr<const wire::Binding> binding, std::unique_ptr<AccessLog> log, Tally& tally);
  ~ExchangeQueue();

  /// These follow io::HttpTap's events. The entry is null for a request that no rule bears on.
  Entry* asked(const trace::Request& head);
  /// The whole of a request is about to go on.
  void sent(const trace::Request& request);
  void answered(Entry* entry);
  void ended(Entry* entry, io::Tapped tapped);

  /// Catches up with the NIC's log, and judges what that changed.
  void tick();
  /// Counts all that is still remembered.
  void finish();

 private:
  enum class Kind { session, connection, sequence };
  using Key = std::tuple<Kind, std::string, std::uint64_t>;
  using Index = std::multimap<Key, Entry*>;

  trace::Stamp stamp();
  void file(Entry& entry, Key key);
  void file_control(Entry& entry);
  std::vector<Entry*> context_of(const Entry& entry);
  void judge(Entry& entry);
  void settle(Entry* newest);
  void forget(Entry& entry);

  const std::shared_ptr<const wire::Binding> binding_;
  std::mutex mutex_;
  std::unique_ptr<AccessLog> log_;
  Tally& tally_;
  trace::Stamp clock_ = 0;
  std::list<Entry> running_;
  std::list<Entry> ended_;  // The one that was needed longest ago comes first.
  std::size_t weight_ = 0;
  Index index_;
};

}  // namespace objwire::watch
