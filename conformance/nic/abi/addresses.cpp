// Address handles.
#include <bit>

#include "abi/boundary.hpp"
#include "device/datagram.hpp"

using namespace objwire::nic;

extern "C" {

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attributes) {
  return verb(__func__, [&] {
    const Route route = resolved_route(Context::of(pd->context).device, *attributes);
    const Node::Lock node;
    auto* handle = new AddressHandle{{.context = pd->context, .pd = pd}, route};
    ++static_cast<Domain*>(pd)->users;
    return handle;
  });
}

int ibv_destroy_ah(ibv_ah* ah) {
  return verb(__func__, [&] {
    const Node::Lock node;
    --static_cast<Domain*>(ah->pd)->users;
    delete static_cast<AddressHandle*>(ah);
  });
}

int ibv_init_ah_from_wc(ibv_context* context, std::uint8_t port, ibv_wc* completion, ibv_grh* header,
                        ibv_ah_attr* attributes) {
  *attributes = {.dlid = completion->slid, .sl = completion->sl, .port_num = port};
  if ((completion->wc_flags & IBV_WC_GRH) == 0) return 0;
  return minus_one_unless_zero(verb(__func__, [&] {
    const Envelope envelope = envelope_in(*header);
    const Topology topology = Node::Lock()->topology();
    for (std::uint8_t index = 0; index < topology.valid_gids(); ++index) {
      if (topology.gid_at(Context::of(context).device, index) != envelope.destination) continue;
      if (topology.is_roce_v2(index) != envelope.is_udp) continue;
      attributes->is_global = 1;
      attributes->grh = {.dgid = std::bit_cast<ibv_gid>(envelope.source), .sgid_index = index, .hop_limit = 0xff};
      return;
    }
    refuse(ENOENT, "the datagram was not sent to a GID of this port");
  }));
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* completion, ibv_grh* header, std::uint8_t port) {
  ibv_ah_attr attributes{};
  return ibv_init_ah_from_wc(pd->context, port, completion, header, &attributes) == 0 ? ibv_create_ah(pd, &attributes)
                                                                                      : nullptr;
}

}  // extern "C"
