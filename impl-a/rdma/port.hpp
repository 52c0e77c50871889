// The state and the addresses of a port, at one moment.
#pragma once

#include <vector>

#include "base/fabric.hpp"
#include "objwire/types.hpp"
#include "rdma/handles.hpp"

namespace objwire::rdma {

/// An address of a local port.
struct Source {
  PortAddress address;
  std::uint8_t gid_index = 0;
  bool operator==(const Source&) const = default;
};

struct Port {
  /// On an mlx5 card this takes several firmware commands.
  static Result<Port> query(ibv_context* context, const RdmaConfig& config);

  bool active = false;
  bool infiniband = false;
  bool grh_required = false;  ///< Whether every packet needs a global route header, as on RoCE.
  bool global = false;        ///< Whether the address that it gives out has a GID.
  std::uint32_t mtu = 0;
  std::vector<Source> sources;  ///< Best first. Each has its GID.

  bool usable() const { return active && !sources.empty(); }
  /// The address that this port prefers to give out. The port has one.
  Source source() const;
  /// The address to send from in order to reach `remote`, if the port has one.
  std::optional<Source> source_for(const PortAddress& remote) const;
  /// Whether a DC queue pair that was made for `other` suits this one.
  bool same_link_settings(const Port& other) const;
};

}  // namespace objwire::rdma
