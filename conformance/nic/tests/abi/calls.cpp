#include <arpa/inet.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>

#include <fstream>

#include "rig/lab.hpp"

using namespace rig;

namespace {

sockaddr_in address_of(const char* text) { return {AF_INET, 0, {::inet_addr(text)}}; }

Owned<rdma_cm_id> new_id(rdma_event_channel* channel) {
  rdma_cm_id* id = nullptr;
  REQUIRE(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP) == 0);
  return own(id, rdma_destroy_id);
}

}  // namespace

TEST_CASE_FIXTURE(With<Rc>, "an unsupported call fails by its own convention, and is named in the log") {
  const auto is_refused = [&](bool failed, const char* name) {
    return failed && errno == EOPNOTSUPP && next(EventKind::unsupported).text.starts_with(name);
  };
  ibv_qp_init_attr unreliable{.send_cq = initiator.cq.get(), .recv_cq = initiator.cq.get(), .qp_type = IBV_QPT_UC};
  CHECK(is_refused(ibv_create_qp(near.pd.get(), &unreliable) == nullptr, "ibv_create_qp"));
  CHECK(is_refused(ibv_alloc_mw(near.pd.get(), IBV_MW_TYPE_1) == nullptr, "ibv_alloc_mw"));
  CHECK(is_refused(ibv_attach_mcast(initiator.qp.get(), nullptr, 0) == EOPNOTSUPP, "ibv_attach_mcast"));
  CHECK(is_refused(initiator.post({IBV_WR_LOCAL_INV}) == EOPNOTSUPP, "ibv_post_send"));
  CHECK(is_refused(mlx5dv_devx_alloc_uar(near.context.get(), 0) == nullptr, "mlx5dv_devx_alloc_uar"));
  CHECK(is_refused(rdma_join_multicast(new_id(nullptr).get(), nullptr, nullptr) == -1, "rdma_join_multicast"));
}

TEST_CASE_FIXTURE(Lab, "rdma_bind_addr finds the device that has the address") {
  for (const Device& device : fabric.devices()) {
    for (const std::string& text : {device.ipv4, device.ipv6}) {
      const auto id = new_id(nullptr);
      const rdma_addrinfo hints{.ai_flags = RAI_PASSIVE | RAI_NUMERICHOST};
      rdma_addrinfo* found = nullptr;
      REQUIRE(rdma_getaddrinfo(text.c_str(), nullptr, &hints, &found) == 0);
      REQUIRE(rdma_bind_addr(id.get(), found->ai_src_addr) == 0);
      rdma_freeaddrinfo(found);
      CHECK(ibv_get_device_name(id->verbs->device) == device.name);
      CHECK(id->port_num == 1);
    }
  }
  sockaddr_in absent = address_of("127.0.0.99");
  CHECK(rdma_bind_addr(new_id(nullptr).get(), reinterpret_cast<sockaddr*>(&absent)) == -1);
}

TEST_CASE("rdma_resolve_addr reports through its channel") {
  rdma_event_channel* channel = rdma_create_event_channel();
  REQUIRE(channel != nullptr);
  for (const bool exists : {true, false}) {
    const auto id = new_id(channel);
    sockaddr_in address = address_of(exists ? "127.0.0.2" : "127.0.0.99");
    REQUIRE(rdma_resolve_addr(id.get(), nullptr, reinterpret_cast<sockaddr*>(&address), 100) == 0);
    rdma_cm_event* event = nullptr;
    REQUIRE(is_readable(channel->fd, 0));
    REQUIRE(rdma_get_cm_event(channel, &event) == 0);
    CHECK(event->event == (exists ? RDMA_CM_EVENT_ADDR_RESOLVED : RDMA_CM_EVENT_ADDR_ERROR));
    CHECK((id->verbs != nullptr) == exists);
    rdma_ack_cm_event(event);
  }
  rdma_destroy_event_channel(channel);
}

TEST_CASE("the sysfs tree agrees with the verbs") {
  const Host host(1);
  const auto line = [&](const std::string& name) {
    std::string text;
    std::getline(std::ifstream(host.context->device->ibdev_path + ("/ports/1/" + name)), text);
    return text;
  };
  CHECK(host.gid_index == 3);
  CHECK(line("gids/3") == "0000:0000:0000:0000:0000:ffff:7f00:0002");
  CHECK(line("gid_attrs/types/2") == "IB/RoCE v1");
  CHECK(line("gid_attrs/types/3") == "RoCE v2");
  CHECK(line("gid_attrs/ndevs/3") == "lo");
}

TEST_CASE_FIXTURE(Dc, "a completion channel obeys O_NONBLOCK, and a thread that waits on one can be cancelled") {
  const auto wait = [](void* channel) -> void* {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    return ibv_get_cq_event(static_cast<ibv_comp_channel*>(channel), &cq, &context) == -1 && errno == EAGAIN ? channel
                                                                                                             : nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  REQUIRE(::pthread_create(&thread, nullptr, wait, target.channel.get()) == 0);
  ::pthread_cancel(thread);
  ::pthread_join(thread, &result);
  CHECK(result == PTHREAD_CANCELED);
  REQUIRE(::fcntl(target.channel->fd, F_SETFL, O_NONBLOCK) == 0);
  CHECK(wait(target.channel.get()) == target.channel.get());
}

TEST_CASE_FIXTURE(With<Dc>, "closing a device revokes what was left open on it") {
  const std::uint32_t key = remote.mr.release()->rkey;
  static_cast<void>(std::tuple(target.qp.release(), target.own_srq.release(), target.cq.release(), far.pd.release()));
  ::close(target.channel.release()->fd);
  far.context.reset();
  CHECK(next(EventKind::revoked).rkey == key);
  CHECK(initiator.run(write(local, remote)) == IBV_WC_RETRY_EXC_ERR);
  CHECK(remote.is_untouched());
}
