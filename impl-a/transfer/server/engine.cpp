#include "transfer/server/engine.hpp"

#include <algorithm>

namespace objwire::server {

Result<void> Requester::authorize(const PortAddress& address) const {
  const auto covers = [&](const std::string& text) {
    const auto subnet = Subnet::parse(text);
    return subnet && address.gid && subnet->contains(*address.gid);
  };
  if (allowed_addresses.empty() || std::ranges::any_of(allowed_addresses, covers)) return {};
  return s3_error(403, "AccessDenied", "This account may not name that RDMA address.");
}

}  // namespace objwire::server
