// RDMA CM.
#include <fcntl.h>
#include <rdma/rdma_verbs.h>

#include <cstring>
#include <future>
#include <string>

#include "rig/rig.hpp"

using namespace rig;

namespace {

using Event = Owned<rdma_cm_event>;

sockaddr_in address_of(const Host& host, std::uint16_t port = 0) {
  sockaddr_in address{AF_INET, htons(port)};
  const ibv_gid gid = host.gid();
  std::memcpy(&address.sin_addr, &gid.raw[12], sizeof address.sin_addr);
  return address;
}

sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

struct Channel {
  Owned<rdma_cm_id> new_id(rdma_port_space space = RDMA_PS_TCP) const {
    rdma_cm_id* id = nullptr;
    REQUIRE(rdma_create_id(events.get(), &id, nullptr, space) == 0);
    return adopt(id);
  }
  static Owned<rdma_cm_id> adopt(rdma_cm_id* id) {
    return {id, [](rdma_cm_id* ended) {
              if (ended->qp != nullptr) rdma_destroy_qp(ended);
              return rdma_destroy_id(ended);
            }};
  }
  Event expect(rdma_cm_event_type type) const {
    rdma_cm_event* event = nullptr;
    REQUIRE(is_readable(events->fd));
    REQUIRE(rdma_get_cm_event(events.get(), &event) == 0);
    Event owned(event, rdma_ack_cm_event);
    REQUIRE(std::string(rdma_event_str(event->event)) == rdma_event_str(type));
    return owned;
  }

  std::unique_ptr<rdma_event_channel, void (*)(rdma_event_channel*)> events{rdma_create_event_channel(),
                                                                            rdma_destroy_event_channel};
};

/// With no protection domain and no completion queues.
void add_queue_pair(rdma_cm_id* id) {
  ibv_qp_init_attr attributes{.cap = {4, 4, 1, 1}, .qp_type = id->qp_type, .sq_sig_all = 1};
  REQUIRE(rdma_create_qp(id, nullptr, &attributes) == 0);
}

/// A listener, and a client whose route to it has been resolved.
template <rdma_port_space space>
struct Ends {
  Ends() {
    REQUIRE(rdma_bind_addr(listener.get(), generic(address)) == 0);
    REQUIRE(rdma_listen(listener.get(), 4) == 0);
    address.sin_port = rdma_get_src_port(listener.get());
    REQUIRE(rdma_resolve_addr(client.get(), nullptr, generic(address), 2000) == 0);
    active.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
    REQUIRE(rdma_resolve_route(client.get(), 2000) == 0);
    active.expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
    add_queue_pair(client.get());
  }

  Event take_request() {
    Event request = passive.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
    server = Channel::adopt(request->id);
    CHECK(request->listen_id == listener.get());
    add_queue_pair(server.get());
    return request;
  }

  void connect() {
    REQUIRE(rdma_connect(client.get(), nullptr) == 0);
    take_request();
    REQUIRE(rdma_accept(server.get(), nullptr) == 0);
    active.expect(RDMA_CM_EVENT_ESTABLISHED);
    passive.expect(RDMA_CM_EVENT_ESTABLISHED);
  }

  sockaddr_in address = address_of(Host(0));
  Channel passive;
  Channel active;
  Owned<rdma_cm_id> listener = passive.new_id(space);
  Owned<rdma_cm_id> client = active.new_id(space);
  Owned<rdma_cm_id> server{nullptr, rdma_destroy_id};
};
using Stream = Ends<RDMA_PS_TCP>;
using Datagram = Ends<RDMA_PS_UDP>;

}  // namespace

TEST_CASE_FIXTURE(Stream, "a connection with null parameters carries a READ") {
  connect();
  std::string source = "from the server";
  std::string sink(source.size(), '-');
  const auto exposed = own(rdma_reg_read(server.get(), source.data(), source.size()), ibv_dereg_mr);
  const auto landing = own(rdma_reg_msgs(client.get(), sink.data(), sink.size()), ibv_dereg_mr);
  REQUIRE(rdma_post_read(client.get(), nullptr, sink.data(), sink.size(), landing.get(), 0,
                         reinterpret_cast<std::uintptr_t>(source.data()), exposed->rkey) == 0);
  ibv_wc completion{};
  await([&] { return ibv_poll_cq(client->send_cq, 1, &completion) == 1; });
  CHECK(completion.status == IBV_WC_SUCCESS);
  CHECK(sink == source);
}

TEST_CASE_FIXTURE(Stream, "private data arrives padded, and each end sees the other's READ depths as its own") {
  rdma_conn_param asked{
      .private_data = "hello", .private_data_len = 57, .responder_resources = 2, .initiator_depth = 4};
  const std::string padded = std::string("hello") + std::string(52, '\0');
  asked.private_data = padded.data();
  SUBCASE("too much is refused") { CHECK(rdma_connect(client.get(), &asked) == -1); }
  SUBCASE("the rest is not") {
    asked.private_data_len = 5;
    REQUIRE(rdma_connect(client.get(), &asked) == 0);
    const Event request = take_request();
    const rdma_conn_param& seen = request->param.conn;
    CHECK(std::string(static_cast<const char*>(seen.private_data), seen.private_data_len) == padded.substr(0, 56));
    CHECK(seen.responder_resources == 4);
    CHECK(seen.initiator_depth == 2);
    CHECK(rdma_get_dst_port(server.get()) == rdma_get_src_port(client.get()));
    rdma_conn_param answer{
        .private_data = "yes", .private_data_len = 4, .responder_resources = 4, .initiator_depth = 2};
    REQUIRE(rdma_accept(server.get(), &answer) == 0);
    const Event established = active.expect(RDMA_CM_EVENT_ESTABLISHED);
    CHECK(established->param.conn.private_data_len == 196);
    CHECK(std::string(static_cast<const char*>(established->param.conn.private_data)) == "yes");
  }
}

TEST_CASE_FIXTURE(Stream, "a rejection carries its reason and its private data") {
  REQUIRE(rdma_connect(client.get(), nullptr) == 0);
  take_request();
  REQUIRE(rdma_reject(server.get(), "no", 3) == 0);
  const Event rejected = active.expect(RDMA_CM_EVENT_REJECTED);
  CHECK(rejected->status == 28);
  CHECK(std::string(static_cast<const char*>(rejected->param.conn.private_data)) == "no");
}

TEST_CASE_FIXTURE(Stream, "a port with no listener rejects") {
  listener.reset();
  REQUIRE(rdma_connect(client.get(), nullptr) == 0);
  CHECK(active.expect(RDMA_CM_EVENT_REJECTED)->status == 8);
}

TEST_CASE_FIXTURE(Stream, "difference: a request waits for a listener that is late") {
  const bool is_emulated = Host(0).is_emulated();
  listener = passive.new_id();
  REQUIRE(rdma_bind_addr(listener.get(), generic(address)) == 0);
  auto connected = std::async(std::launch::async, [&] { return rdma_connect(client.get(), nullptr); });
  if (!is_emulated) active.expect(RDMA_CM_EVENT_REJECTED);
  CHECK((connected.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) == is_emulated);
  REQUIRE(rdma_listen(listener.get(), 4) == 0);
  CHECK(connected.get() == 0);
  if (is_emulated) take_request();
}

TEST_CASE_FIXTURE(Stream, "both ends learn of a disconnection, and their receives are flushed") {
  connect();
  char byte = 0;
  const auto region = own(rdma_reg_msgs(client.get(), &byte, 1), ibv_dereg_mr);
  REQUIRE(rdma_post_recv(client.get(), nullptr, &byte, 1, region.get()) == 0);
  REQUIRE(rdma_disconnect(client.get()) == 0);
  passive.expect(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(rdma_disconnect(server.get()) == 0);
  active.expect(RDMA_CM_EVENT_DISCONNECTED);
  ibv_wc completion{};
  await([&] { return ibv_poll_cq(client->recv_cq, 1, &completion) == 1; });
  CHECK(completion.status == IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE_FIXTURE(Stream, "destroying an identifier disconnects it") {
  connect();
  server.reset();
  active.expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_CASE_FIXTURE(Stream, "a port is bound only once") {
  sockaddr_in any{AF_INET, address.sin_port};
  for (sockaddr_in* taken : {&address, &any}) {
    CHECK(rdma_bind_addr(passive.new_id().get(), generic(*taken)) == -1);
    CHECK(errno == (taken == &any ? EADDRNOTAVAIL : EADDRINUSE));
  }
  CHECK(rdma_bind_addr(passive.new_id(RDMA_PS_UDP).get(), generic(address)) == 0);
}

TEST_CASE_FIXTURE(Stream, "an identifier's events follow it to another channel, which obeys O_NONBLOCK") {
  const Channel other;
  REQUIRE(::fcntl(other.events->fd, F_SETFL, O_NONBLOCK) == 0);
  rdma_cm_event* none = nullptr;
  CHECK(rdma_get_cm_event(other.events.get(), &none) == -1);
  CHECK(errno == EAGAIN);
  connect();
  REQUIRE(rdma_migrate_id(server.get(), other.events.get()) == 0);
  REQUIRE(rdma_disconnect(client.get()) == 0);
  other.expect(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(!is_readable(passive.events->fd, 0));
  server.reset();
}

TEST_CASE_FIXTURE(Datagram, "a datagram service is found by its port") {
  rdma_conn_param none{};
  REQUIRE(rdma_connect(client.get(), &none) == 0);
  take_request();
  rdma_conn_param answer{.qp_num = server->qp->qp_num};
  REQUIRE(rdma_accept(server.get(), &answer) == 0);
  const Event found = active.expect(RDMA_CM_EVENT_ESTABLISHED);
  CHECK(found->param.ud.qp_num == server->qp->qp_num);
  CHECK(found->param.ud.qkey == RDMA_UDP_QKEY);
  CHECK(own(ibv_create_ah(client->pd, &found->param.ud.ah_attr), ibv_destroy_ah) != nullptr);
}

TEST_CASE("synchronous endpoints connect") {
  sockaddr_in address = address_of(Host(0));
  const auto endpoint = [&](int flags) {
    rdma_addrinfo info{.ai_flags = flags, .ai_family = AF_INET, .ai_qp_type = IBV_QPT_RC, .ai_port_space = RDMA_PS_TCP};
    (flags == RAI_PASSIVE ? info.ai_src_len : info.ai_dst_len) = sizeof address;
    (flags == RAI_PASSIVE ? info.ai_src_addr : info.ai_dst_addr) = generic(address);
    ibv_qp_init_attr attributes{.cap = {1, 1, 1, 1}};
    rdma_cm_id* id = nullptr;
    REQUIRE(rdma_create_ep(&id, &info, nullptr, &attributes) == 0);
    return Channel::adopt(id);
  };
  const auto listener = endpoint(RAI_PASSIVE);
  REQUIRE(rdma_listen(listener.get(), 1) == 0);
  address.sin_port = rdma_get_src_port(listener.get());
  const auto client = endpoint(0);
  auto connected = std::async(std::launch::async, [&] { return rdma_connect(client.get(), nullptr); });
  rdma_cm_id* requested = nullptr;
  REQUIRE(rdma_get_request(listener.get(), &requested) == 0);
  const auto server = Channel::adopt(requested);
  CHECK(rdma_accept(server.get(), nullptr) == 0);
  CHECK(connected.get() == 0);
  CHECK(server->qp->state == IBV_QPS_RTS);
}
