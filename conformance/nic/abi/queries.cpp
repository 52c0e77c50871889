// What a device and its port say about themselves.
#include <net/if.h>
#include <netinet/in.h>

#include <bit>
#include <cstring>

#include "abi/boundary.hpp"

#undef ibv_query_port

using namespace objwire::nic;

namespace {

Topology topology() { return Node::Lock()->topology(); }

ibv_device_attr device_attributes(ibv_context* context) {
  ibv_device_attr attributes{.fw_ver = "0.0.0-objwire"};
  attributes.node_guid = attributes.sys_image_guid = ibv_get_device_guid(context->device);
  attributes.max_mr_size = UINT64_MAX;
  attributes.page_size_cap = ~std::uint64_t{0xfff};
  attributes.vendor_id = 0x02c9;  // Programs choose their DC code by these two.
  attributes.vendor_part_id = 4123;
  attributes.device_cap_flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN;
  attributes.max_qp = attributes.max_cq = attributes.max_mr = attributes.max_pd = limits::objects;
  attributes.max_ah = attributes.max_srq = limits::objects;
  attributes.max_qp_wr = limits::work_requests;
  attributes.max_srq_wr = limits::work_requests - 1;
  attributes.max_sge = attributes.max_sge_rd = attributes.max_srq_sge = limits::scatter_entries;
  attributes.max_cqe = limits::completions;
  attributes.max_qp_rd_atom = attributes.max_qp_init_rd_atom = limits::reads;
  attributes.max_res_rd_atom = limits::reads * limits::objects;
  attributes.atomic_cap = IBV_ATOMIC_HCA;
  attributes.max_pkeys = 2;
  attributes.local_ca_ack_delay = 16;
  attributes.phys_port_cnt = 1;
  return attributes;
}

/// Fills a structure whose size depends on the headers that the program was built with.
template <class Value>
void copy_out(void* destination, std::size_t size, const Value& value) {
  std::memset(destination, 0, size);
  std::memcpy(destination, &value, std::min(size, sizeof value));
}

int query_device_ex(ibv_context* context, const ibv_query_device_ex_input* /*input*/, ibv_device_attr_ex* result,
                    std::size_t size) {
  ibv_device_attr_ex attributes{.orig_attr = device_attributes(context), .phys_port_cnt_ex = 1};
  attributes.device_cap_flags_ex = attributes.orig_attr.device_cap_flags;
  copy_out(result, size, attributes);
  return 0;
}

int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr* result, std::size_t size) {
  return verb("ibv_query_port", [&] {
    require(port == 1, "the only port is 1");
    const Node::Lock node;
    ++Directory::Lock(node->directory)->counters.port_queries;
    const Topology& fabric = node->topology();
    const unsigned device = Context::of(context).device;
    const bool is_down = node->is_port_down(device);
    ibv_port_attr attributes{.state = is_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
                             .max_mtu = IBV_MTU_4096,
                             .active_mtu = static_cast<ibv_mtu>(std::countr_zero(fabric.ports[device].mtu) - 7),
                             .gid_tbl_len = static_cast<int>(fabric.gid_table_length()),
                             .max_msg_sz = max_message,
                             .pkey_tbl_len = static_cast<std::uint16_t>(fabric.partitions()),
                             .lid = fabric.lid_of(device),
                             .max_vl_num = 1,
                             .active_width = 2,   // Four lanes
                             .active_speed = 32,  // of 25 Gb/s.
                             .phys_state = static_cast<std::uint8_t>(is_down ? 3 : 5)};
    attributes.port_cap_flags = IBV_PORT_CM_SUP | (fabric.is_roce() ? IBV_PORT_IP_BASED_GIDS : 0);
    attributes.sm_lid = fabric.is_roce() ? 0 : 1;
    attributes.link_layer = fabric.is_roce() ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
    attributes.flags = fabric.is_roce() || fabric.grh_required ? IBV_QPF_GRH_REQUIRED : 0;
    copy_out(result, size, attributes);
  });
}

/// An entry that is not in use has a zero GID.
ibv_gid_entry gid_entry(ibv_context* context, std::uint32_t port, std::uint32_t index) {
  const Topology fabric = topology();
  require(port == 1 && index < fabric.gid_table_length(), "no such port or GID index");
  ibv_gid_entry entry{std::bit_cast<ibv_gid>(fabric.gid_at(Context::of(context).device, index)), index, port};
  if (!fabric.is_roce()) return entry;
  static const unsigned loopback = ::if_nametoindex("lo");
  entry.ndev_ifindex = loopback;
  entry.gid_type =
      fabric.is_roce_v2(index) && index < fabric.valid_gids() ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
  return entry;
}

}  // namespace

void objwire::nic::install_queries(Context& context) {
  context.query_device_ex = query_device_ex;
  context.query_port = query_port;
  context.context.ops._compat_query_device = ibv_query_device;
  context.context.ops._compat_query_port = ibv_query_port;
}

extern "C" {

int ibv_query_device(ibv_context* context, ibv_device_attr* attributes) {
  *attributes = device_attributes(context);
  return 0;
}

int ibv_query_port(ibv_context* context, std::uint8_t port, _compat_ibv_port_attr* attributes) {
  return query_port(context, port, reinterpret_cast<ibv_port_attr*>(attributes),
                    offsetof(ibv_port_attr, port_cap_flags2));
}

int ibv_query_gid(ibv_context* context, std::uint8_t port, int index, ibv_gid* gid) {
  return minus_one_unless_zero(verb(__func__, [&] { *gid = gid_entry(context, port, index).gid; }));
}

/// Private, but the tools use it. The type is 0 for RoCE v1 and 1 for v2.
int ibv_query_gid_type(ibv_context* context, std::uint8_t port, unsigned index, int* type) {
  return minus_one_unless_zero(
      verb(__func__, [&] { *type = gid_entry(context, port, index).gid_type == IBV_GID_TYPE_ROCE_V2 ? 1 : 0; }));
}

int _ibv_query_gid_ex(ibv_context* context, std::uint32_t port, std::uint32_t index, ibv_gid_entry* entry,
                      std::uint32_t flags, std::size_t size) {
  const int code = verb(__func__, [&] {
    require(flags == 0 && size >= sizeof *entry, "unknown flags, or too small an entry");
    copy_out(entry, size, gid_entry(context, port, index));
  });
  return code == 0 && index >= topology().valid_gids() ? ENODATA : code;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t capacity, std::uint32_t flags,
                             std::size_t size) {
  const unsigned valid_gids = topology().valid_gids();
  if (capacity < valid_gids) return -EINVAL;
  for (unsigned index = 0; index < valid_gids; ++index) {
    auto* entry = reinterpret_cast<ibv_gid_entry*>(reinterpret_cast<char*>(entries) + index * size);
    if (const int code = _ibv_query_gid_ex(context, 1, index, entry, flags, size)) return -code;
  }
  return valid_gids;
}

int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t port, int index, __be16* key) {
  return minus_one_unless_zero(verb(__func__, [&] {
    require(port == 1 && static_cast<unsigned>(index) < topology().partitions(), "no such port or partition key index");
    *key = htons(Topology::pkey_at(index));
  }));
}

int ibv_get_pkey_index(ibv_context* /*context*/, std::uint8_t port, __be16 key) {
  for (unsigned index = 0; port == 1 && index < topology().partitions(); ++index) {
    if (Topology::pkey_at(index) == ntohs(key)) return static_cast<int>(index);
  }
  errno = ENOENT;
  return -1;
}

/// The speed is in units of 100 Mb/s.
int ibv_query_port_speed(ibv_context* /*context*/, std::uint32_t port, std::uint64_t* speed) {
  *speed = 1000;
  return port == 1 ? 0 : EINVAL;
}

}  // extern "C"
