// Fabrics with other settings than the usual ones. A process joins one fabric, so CTest runs each suite apart.
#include <bit>
#include <cstdlib>

#include "rig/lab.hpp"

using namespace rig;

namespace {

template <const Settings& settings>
struct Made {
  Made() { const Fabric fabric(fabric_path(), settings); }
};

const Settings infiniband{.link = Link::infiniband};
const Settings virtual_function{.link = Link::infiniband, .grh_required = true};
const Settings unequal{.devices = 3, .real_timeouts = true, .addresses = {"10.1.2.3", "fd01::5"}, .mtus = {4096, 1024}};

template <const Settings& settings, bool dc>
struct On : Made<settings>, Unstarted, Lab {
  On() : Unstarted(dc) {}
  void route(const std::function<void(ibv_ah_attr&)>& change) {
    change(initiator.attributes.ah_attr);
    if (dc) initiator.ah = own(ibv_create_ah(near.pd.get(), &initiator.attributes.ah_attr), ibv_destroy_ah);
  }
  std::string failure() {
    start();
    return initiator.run(write(local, remote)) == IBV_WC_SUCCESS ? "" : next(EventKind::completed).text;
  }
};
using InfinibandRc = On<infiniband, false>;
using InfinibandDc = On<infiniband, true>;
using UnequalRc = On<unequal, false>;

}  // namespace

TEST_SUITE("infiniband") {
  // Linux 6.12, drivers/infiniband/hw/mlx5/mad.c, mlx5_query_mad_ifc_gids.
  TEST_CASE_FIXTURE(InfinibandRc, "a port has a LID, and its unused GIDs hold the subnet prefix") {
    CHECK(near.port.link_layer == IBV_LINK_LAYER_INFINIBAND);
    CHECK(near.port.lid == fabric.devices()[0].lid);
    CHECK(near.port.lid != far.port.lid);
    CHECK(near.port.flags == 0);
    ibv_gid_entry entry{};
    REQUIRE(ibv_query_gid_ex(near.context.get(), 1, 1, &entry, 0) == 0);
    CHECK(entry.gid_type == IBV_GID_TYPE_IB);
    CHECK(std::bit_cast<Gid>(entry.gid) == Gid{0xfe, 0x80});
    CHECK(failure().empty());
  }

  TEST_CASE_FIXTURE(InfinibandDc, "packets go by LID, and a global route header is checked only if there is one") {
    std::string reason;
    SUBCASE("a wrong GID and no header") {
      route([](ibv_ah_attr& address) { address.grh.dgid = {}; });
    }
    SUBCASE("a header") {
      route([](ibv_ah_attr& address) { address.is_global = 1; });
    }
    SUBCASE("the initiator's own LID") {
      route([&](ibv_ah_attr& address) { address.dlid = near.port.lid; });
      reason = "the LID is not that of the target queue pair's port";
    }
    SUBCASE("an unused destination GID") {
      route([&](ibv_ah_attr& address) { address.is_global = 1, address.grh.dgid = far.gid(1); });
      reason = "the GID is not that of the target queue pair's device";
    }
    SUBCASE("an unused source GID") {
      route([](ibv_ah_attr& address) { address.is_global = 1, address.grh.sgid_index = 1; });
      reason = "no port has the source GID";
    }
    CHECK(failure() == reason);
  }

  TEST_CASE_FIXTURE(InfinibandRc, "both ends have to be in one partition") {
    initiator.attributes.pkey_index = 1;
    SUBCASE("they are not") { CHECK(failure() == "the two ends disagree on the partition"); }
    SUBCASE("they are") {
      target.attributes.pkey_index = 1;
      CHECK(failure().empty());
    }
  }
}

TEST_SUITE("grh") {
  // Linux 6.12, drivers/infiniband/core/verbs.c, rdma_check_ah_attr.
  TEST_CASE_FIXTURE(Made<virtual_function>, "a port with IBV_QPF_GRH_REQUIRED refuses an address without the header") {
    const Host host(0);
    CHECK(host.port.flags == IBV_QPF_GRH_REQUIRED);
    ibv_ah_attr route = host.route_to(host.gid());
    CHECK(own(ibv_create_ah(host.pd.get(), &route), ibv_destroy_ah) != nullptr);
    route.is_global = 0;
    CHECK(ibv_create_ah(host.pd.get(), &route) == nullptr);
    CHECK(errno == EINVAL);
  }
}

TEST_SUITE("unequal") {
  TEST_CASE_FIXTURE(UnequalRc, "devices get their addresses and MTUs, and a packet has to fit both ports") {
    const auto devices = fabric.devices();
    CHECK(devices[0] == Device{"mlx5_0", "10.1.2.3", "fd01::5", 0, 4096});
    CHECK(devices[2] == Device{"mlx5_2", "127.0.0.3", "fd00:6f77::3", 0, 1024});
    CHECK(far.port.active_mtu == IBV_MTU_1024);
    initiator.attributes.timeout = 1;
    initiator.attributes.path_mtu = target.attributes.path_mtu = IBV_MTU_4096;
    CHECK(failure() == "a packet is larger than a port's MTU");
    CHECK_THROWS_WITH(Fabric(fabric_path(), infiniband), doctest::Contains("other devices or settings"));
  }

  TEST_CASE_FIXTURE(UnequalRc, "with real time-outs, a dead target costs every retry, and a look-up a second") {
    initiator.attributes.timeout = 12;
    start();
    target.qp.reset();
    const auto began = std::chrono::steady_clock::now();
    CHECK(initiator.run(write(local, remote)) == IBV_WC_RETRY_EXC_ERR);
    CHECK(std::chrono::steady_clock::now() - began >= 117ms);
    ibv_ah_attr route = near.route_to(far.gid());
    route.grh.dgid.raw[15] = 99;
    CHECK(ibv_create_ah(near.pd.get(), &route) == nullptr);
    CHECK(std::chrono::steady_clock::now() - began >= 1117ms);
  }

  TEST_CASE_FIXTURE(UnequalRc, "with real time-outs, a transfer outlasts a short outage at its target") {
    const Child peer([](Child& parent) {
      ::setenv("OBJWIRE_NIC_LABEL", "77", 1);
      const Host host(1);
      const Buffer window(host, 64, 2);
      Endpoint end(host);
      end.aim(Host(0).gid(), static_cast<std::uint32_t>(parent.hear()));
      end.start();
      for (const std::uint64_t word : {std::uint64_t{end.qp->qp_num}, window.address(), std::uint64_t{window.key}})
        parent.tell(word);
      parent.hear();
    });
    peer.tell(initiator.qp->qp_num);
    initiator.aim(far.gid(), static_cast<std::uint32_t>(peer.hear()));
    initiator.attributes.timeout = 20;
    initiator.start();
    const ibv_sge window{peer.hear(), 64, static_cast<std::uint32_t>(peer.hear())};
    fabric.set_link(1, false, 77, true);
    REQUIRE(ibv_req_notify_cq(initiator.cq.get(), 0) == 0);
    REQUIRE(initiator.post({.local = {local.part(0, 64)}, .remote = window}) == 0);
    CHECK(!is_readable(initiator.channel->fd, 100));
    fabric.set_link(1, true, 77);
    CHECK(initiator.next().status == IBV_WC_SUCCESS);
  }
}
