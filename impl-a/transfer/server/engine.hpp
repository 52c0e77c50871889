// What all of a server's transfers share.
#pragma once

#include "transfer/server/fabric.hpp"
#include "transfer/server/loans.hpp"
#include "transfer/server/sessions.hpp"

namespace objwire::server {

struct Engine {
  Engine(std::unique_ptr<Fabric> devices, const Extensions& offered, std::uint64_t loan_cache, LogHook log)
      : fabric(std::move(devices)), extensions(offered), loans(loan_cache, std::move(log)) {}

  const std::unique_ptr<Fabric> fabric;
  const Extensions extensions;
  Loans loans;
  Sessions sessions;
  Signal aborting;  ///< End the running transfers.
};

/// Whoever signed a request.
struct Requester {
  std::string access_key;
  std::vector<std::string> allowed_addresses;  ///< Empty means any.

  /// Fails with 403.
  Result<void> authorize(const PortAddress& address) const;
};

}  // namespace objwire::server
