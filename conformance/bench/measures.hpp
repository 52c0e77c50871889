// The three kinds of measurement. They throw nothing: a failure is recorded as the measurement's outcome.
#pragma once

#include "bench/site.hpp"

namespace objwire::bench {

/// `row` names the operation, the path, the size and the concurrency.
TransferRow measure_transfers(Site& site, TransferRow row);
RegistrationRow measure_registration(Site& site, std::uint64_t size);
Recovery measure_recovery(Site& site);

/// "emulated DC", or just "emulated" if the transport is not known.
inline std::string fabric_with(const Site& site, const std::string& transport) {
  return site.fabric_name() + (transport.empty() ? "" : " " + transport);
}

}  // namespace objwire::bench
