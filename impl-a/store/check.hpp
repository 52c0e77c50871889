// Reads a whole store, to find damage.
#pragma once

#include <functional>

#include "base/error.hpp"

namespace objwire::store {

struct CheckTotals {
  std::uint64_t verified = 0;    ///< Objects and parts whose payload matches a stored checksum or ETag.
  std::uint64_t unverified = 0;  ///< Those with nothing to compare it to.
  std::uint64_t damaged = 0;     ///< Files.
};

/// Calls `report` with one line for each finding. It changes no object, and a server may be using the store.
Result<CheckTotals> check(const std::string& root, const std::function<void(const std::string&)>& report);

}  // namespace objwire::store
