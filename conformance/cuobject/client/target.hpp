// The process's DC target, and the memory that is registered with it.
#pragma once

#include <map>
#include <mutex>

#include "common/device.hpp"

namespace objwire::cuobject {

/// Every member is thread-safe, and throws Failure.
class Target {
 public:
  /// Opens the target on first use. It lasts until the process ends, and so do its registrations.
  static Target& of_process();

  void add(void* start, std::size_t size);
  void remove(const void* start);

  /// How many bytes from `pointer` on lie in one registration; 0 if it is not registered.
  std::size_t registered_from(const void* pointer);

  /// A token for a range of the registration that begins at `start`.
  Token token_at_offset(const void* start, std::size_t offset, std::size_t size);
  /// A token for a range of whichever registration holds it.
  Token token_for_range(const void* pointer, std::size_t size);

 private:
  Target();
  const ibv_mr* furthest_reaching(std::uintptr_t address) const;
  Token token(const ibv_mr& registration, std::uintptr_t address, std::size_t size) const;

  std::shared_ptr<Device> device_;
  Owned<ibv_cq> cq_;
  Owned<ibv_srq> srq_;
  Owned<ibv_qp> qp_;
  std::mutex mutex_;  // Guards registrations_.
  std::map<std::uintptr_t, Owned<ibv_mr>> registrations_;
};

}  // namespace objwire::cuobject
