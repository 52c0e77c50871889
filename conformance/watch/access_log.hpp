// Reads the emulated NIC's log, and gives each operation to the request that it is for.
#pragma once

#include <map>
#include <utility>

#include "control/fabric.hpp"
#include "watch/observed_exchange.hpp"

namespace objwire::watch {

/// Not thread-safe. It goes by rkeys, since no two processes on a fabric have the same one.
class AccessLog {
 public:
  explicit AccessLog(const std::filesystem::path& folder) : fabric_(folder) {}

  /// Takes a stamp, and reads all that was logged before it.
  trace::Stamp stamp();
  /// The exchanges whose accesses have changed since the last call.
  std::set<ObservedExchange*> take_changed() { return std::exchange(changed_, {}); }

  /// For an exchange with a window, call these when its request is sent, when it is answered, and before it is
  /// destroyed.
  void open(ObservedExchange& observed);
  void close(ObservedExchange& observed);
  void forget(ObservedExchange& observed);

  /// A batch or a queue uses this key, so an operation under it that fits no running transfer is not attributed to any.
  void exempt(std::uint32_t rkey);

  /// Whether it holds so many accesses that older exchanges should be forgotten.
  bool is_crowded() const;

 private:
  using Index = std::map<std::uint32_t, std::set<ObservedExchange*>>;  // The key is the rkey.

  void take(const nic::Event& event);
  ObservedExchange* owner_of(const trace::Access& access);
  void obscure(ObservedExchange& observed);
  void drop_accesses(ObservedExchange& observed);

  nic::Fabric fabric_;
  std::uint64_t cursor_ = 0;
  std::map<std::uint32_t, trace::Segment> registered_;
  std::set<std::uint32_t> exempt_;
  Index open_;
  Index closed_;
  /// Where each held access is. The key is its operation.
  std::map<std::uint64_t, std::pair<ObservedExchange*, std::size_t>> places_;
  std::map<ObservedExchange*, std::vector<std::uint64_t>> operations_;
  std::set<ObservedExchange*> changed_;
  io::Deadline unsure_until_;
};

}  // namespace objwire::watch
