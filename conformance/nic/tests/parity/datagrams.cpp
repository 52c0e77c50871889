// UD.
#include <cstring>

#include "rig/rig.hpp"

using namespace rig;

namespace {

constexpr std::size_t header_size = sizeof(ibv_grh);

struct Ud {
  Ud() {
    sender.start();
    receiver.start();
    sender.aim(receiver);
  }
  Operation send(std::size_t length) const { return {IBV_WR_SEND, {local.part(0, length)}}; }

  Host near{0};
  Host far{1};
  Buffer local{near, 8192, 1};
  Buffer remote{far, 8192, 2};
  Buffer header{far, 4096, 3};
  Endpoint sender{near, Endpoint::ud};
  Endpoint receiver{far, Endpoint::ud};
};

}  // namespace

TEST_CASE_FIXTURE(Ud, "a datagram lands after its route header, which is enough to answer it") {
  REQUIRE(receiver.post_receive({header.part(0, header_size), remote.all()}, 7) == 0);
  CHECK(sender.run(send(500)) == IBV_WC_SUCCESS);
  ibv_wc arrival = receiver.next();
  CHECK(arrival.status == IBV_WC_SUCCESS);
  CHECK(arrival.wr_id == 7);
  CHECK(arrival.byte_len == header_size + 500);
  CHECK(arrival.src_qp == sender.qp->qp_num);
  CHECK((arrival.wc_flags & IBV_WC_GRH) != 0);
  CHECK(remote.holds(local, 0, 500));
  // The source address in the IPv4 header.
  const ibv_gid source = near.gid();
  CHECK(std::memcmp(&header.bytes[32], &source.raw[12], 4) == 0);

  receiver.ah = own(ibv_create_ah_from_wc(far.pd.get(), &arrival, reinterpret_cast<ibv_grh*>(header.bytes.data()), 1),
                    ibv_destroy_ah);
  receiver.attributes.dest_qp_num = arrival.src_qp;
  REQUIRE(sender.post_receive({local.all()}) == 0);
  CHECK(receiver.run({IBV_WR_SEND_WITH_IMM, {remote.part(0, 9)}}) == IBV_WC_SUCCESS);
  const ibv_wc answer = sender.next();
  CHECK(answer.byte_len == header_size + 9);
  CHECK(answer.imm_data == immediate);
}

TEST_CASE_FIXTURE(Ud, "a datagram that cannot be delivered is lost, and its sender succeeds") {
  SUBCASE("with a wrong Q_Key") { sender.attributes.qkey = qkey + 1; }
  SUBCASE("to a queue pair that does not exist") { sender.attributes.dest_qp_num = 0xfffff0; }
  REQUIRE(receiver.post_receive({header.part(0, header_size), remote.all()}) == 0);
  CHECK(sender.run(send(100)) == IBV_WC_SUCCESS);

  sender.attributes.qkey = qkey;
  sender.aim(receiver);
  CHECK(sender.run(send(200)) == IBV_WC_SUCCESS);
  CHECK(receiver.next().byte_len == header_size + 200);
}

TEST_CASE_FIXTURE(Ud, "a datagram that finds no receive stops neither end") {
  CHECK(sender.run(send(100)) == IBV_WC_SUCCESS);
  CHECK(sender.run(send(100)) == IBV_WC_SUCCESS);
  CHECK(sender.state() == IBV_QPS_RTS);
  CHECK(receiver.state() == IBV_QPS_RTS);
  CHECK(remote.is_untouched());
}

// rdma-core, providers/mlx5/cq.c, handle_responder.
TEST_CASE_FIXTURE(Ud, "difference: on RoCE, the service level of a datagram's completion is its kind of packet") {
  REQUIRE(receiver.post_receive({header.part(0, header_size), remote.all()}) == 0);
  CHECK(sender.run(send(100)) == IBV_WC_SUCCESS);
  constexpr int udp_over_ipv4 = 0xa;
  CHECK(receiver.next().sl == (near.is_emulated() ? udp_over_ipv4 : 0));
}

TEST_CASE_FIXTURE(Ud, "UD has no WRITE") {
  CHECK((sender.post(write(local, remote)) != 0 || sender.next().status != IBV_WC_SUCCESS));
  CHECK(remote.is_untouched());
}

TEST_CASE_FIXTURE(Ud, "difference: a datagram that is longer than the MTU is a length error") {
  CHECK(sender.run(send(8192)) == (near.is_emulated() ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS));
  CHECK(remote.is_untouched());
}
