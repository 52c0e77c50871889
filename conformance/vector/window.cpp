#include "vector/window.hpp"

namespace objwire::vector {

void WindowSpec::declare(Fields& fields) {
  fields.add("size", size, "Its length. By default that is the payload's length plus `slack`.")
      .at_most(largest_payload);
  fields.add("slack", slack, "How much longer it is than the payload. This may be negative.").at_most(largest_payload);
  fields.add("misalign", misalign, "How far after a page boundary it starts.").at_most(4095);
  fields.label("reuse", reuse, "The step whose window is used again.");
  fields.add("remap", remap, "The reused buffer gets new pages at the same address.").only(Roles::client_and_pair);
  fields.add("pooled", pooled, "It is one of many in one registration.");
  fields.add("address", address, "The address (IOVA) at which it is registered.").only(Roles::server);
  fields.add("exact", exact, "Its registration has exactly its bounds, and allows only the transfer's direction.")
      .only(Roles::server);
  fields.add("device", device, "The number of the runner's RDMA device.").only(Roles::server);
  fields.add("ipv6", ipv6, "The token names an IPv6 GID.").only(Roles::server);
  fields.add("global", global, "On InfiniBand, the token asks for a global route header.").only(Roles::server);
  fields.add("segments", segments, "The lengths of its first segments. One more segment takes the rest.")
      .only(Roles::server);
  const Names flaws{"none",          "revoked",     "short-region", "wrong-direction",
                    "closed-target", "dead-target", "wrong-rkey",   "unreachable"};
  fields.choice("flaw", flaw, flaws, "What makes it unusable. With `unreachable`, no port has the token's address.")
      .only(Roles::server);
  fields.then([this](Reader& reader, Scope&) {
    if (remap && (reuse.empty() || pooled))
      reader.fail(R"("remap" needs "reuse", of a buffer that is not pooled)", "remap");
  });
}

}  // namespace objwire::vector
