#include "rdma/port.hpp"

#include <algorithm>
#include <cstring>

namespace objwire::rdma {
namespace {

int rank_of(const Gid& gid) { return gid.is_ipv4() ? 0 : gid.is_link_local() ? 2 : 1; }

std::vector<Source> find_sources(ibv_context* context, const RdmaConfig& config, const ibv_port_attr& port) {
  const bool infiniband = port.link_layer != IBV_LINK_LAYER_ETHERNET;
  // The unused entries of an InfiniBand port read as fe80::, so only the first one is known to be an address.
  const std::optional<std::uint8_t> only = infiniband ? config.gid_index.value_or(0) : config.gid_index;
  std::vector<Source> sources;
  std::vector<Source> roce_v1;
  for (int index = 0; index < std::min(port.gid_tbl_len, 256); ++index) {
    ibv_gid_entry entry{};
    if (only.value_or(index) != index) continue;
    if (ibv_query_gid_ex(context, config.port, index, &entry, 0) != 0) continue;
    if (infiniband && entry.gid.global.interface_id == 0) continue;
    Source source{{infiniband ? port.lid : std::uint16_t{0}, Gid{}}, static_cast<std::uint8_t>(index)};
    std::memcpy(source.address.gid->raw.data(), entry.gid.raw, sizeof(Gid));
    if (*source.address.gid != Gid{}) (entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? roce_v1 : sources).push_back(source);
  }
  if (sources.empty()) sources = roce_v1;
  std::ranges::sort(sources, {}, [](const Source& one) { return std::pair(rank_of(*one.address.gid), one.gid_index); });
  return sources;
}

}  // namespace

Result<Port> Port::query(ibv_context* context, const RdmaConfig& config) {
  ibv_port_attr attributes{};
  TRY(check(ibv_query_port(context, config.port, &attributes), "cannot query its port"));
  if (config.pkey_index != 0 && config.pkey_index >= attributes.pkey_tbl_len) {
    return fail(ErrorKind::rdma, "its port has no partition key at index {}", config.pkey_index);
  }
  Port port;
  port.active = attributes.state == IBV_PORT_ACTIVE;
  port.infiniband = attributes.link_layer != IBV_LINK_LAYER_ETHERNET;
  port.grh_required = !port.infiniband || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  port.global = port.grh_required || config.gid_index;
  port.mtu = 128U << attributes.active_mtu;
  port.sources = find_sources(context, config, attributes);
  return port;
}

Source Port::source() const {
  Source best = sources.front();
  if (!global) best.address.gid.reset();
  return best;
}

std::optional<Source> Port::source_for(const PortAddress& remote) const {
  if (!usable() || (infiniband && remote.lid == 0)) return std::nullopt;
  if (!remote.gid) {
    if (grh_required) return std::nullopt;
    return Source{{sources.front().address.lid}, sources.front().gid_index};
  }
  const auto closeness = [&](const Source& one) {
    const Gid& gid = *one.address.gid;
    return std::tuple(gid.is_ipv4() == remote.gid->is_ipv4(), gid.is_link_local() == remote.gid->is_link_local(),
                      gid.common_prefix(*remote.gid));
  };
  const Source& best = *std::ranges::max_element(sources, {}, closeness);
  return std::get<0>(closeness(best)) ? std::optional(best) : std::nullopt;
}

bool Port::same_link_settings(const Port& other) const {
  return mtu == other.mtu && !sources.empty() && !other.sources.empty() && source() == other.source();
}

}  // namespace objwire::rdma
