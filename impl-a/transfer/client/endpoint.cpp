#include "transfer/client/endpoint.hpp"

#include <sys/resource.h>

#include "memory/pages.hpp"

namespace objwire::client {

std::optional<std::uint64_t> Endpoint::pinning_limit(std::uint64_t wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= wanted) return std::nullopt;
  const auto usable = paths.usable();
  if (!usable) return std::nullopt;
  // The limit does not bind a privileged process, and only trying tells whether this is one.
  std::call_once(probed_, [&] {
    const auto pages = memory::Pages::allocate(limit.rlim_cur + kMiB);
    if (!pages) return;
    const auto region = rdma::LocalRegion::create(usable->front()->device, pages->bytes(), true);
    limit_enforced_ = !region && region.error().kind == ErrorKind::busy;
  });
  return limit_enforced_ ? std::optional<std::uint64_t>(limit.rlim_cur) : std::nullopt;
}

}  // namespace objwire::client
