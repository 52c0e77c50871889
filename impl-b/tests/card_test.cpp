// What the client and the server ask of a card, and how they follow its changes.
#include <future>

#include "reads_rig.hpp"
#include "verbs_spy.hpp"

using namespace b;

namespace {

struct CardRig : VerbsSpy, ReadsRig {
  void get() { CHECK(client().get({"bucket", "key"}, {}, std::span(buffer).subspan(5, 3)).tally.rdma == 3); }
  void change_every_port(ibv_event_type event, const std::function<void(ibv_port_attr&)>& edit) {
    change_port(instance.fabric->device().context(), event, edit);
    for (const Path& path : paths) change_port(path.device().context(), event, edit);
  }
  size_t strict_registrations() const {
    return std::ranges::count_if(registrations,
                                 [](const auto& one) { return !(one.access & IBV_ACCESS_RELAXED_ORDERING); });
  }
};

}  // namespace

TEST_CASE("after a failure both the device and the transport change, until the failure is forgotten") {
  using enum Transport;
  const std::vector<Candidate> all = {{0, dc}, {0, rc}, {1, dc}, {1, rc}};
  Failover failover(2, std::chrono::hours(1));
  for (const Candidate expected : {all[0], all[3], all[1], all[2], all[0]}) {
    CHECK(failover.best(all) == expected);
    failover.note_failure(expected);
  }
  Failover forgetful(2, std::chrono::milliseconds(1));
  forgetful.note_failure(all[0]);
  CHECK(eventually([&] { return forgetful.best(all) == all[0]; }));
  forgetful.note_decline(0);
  CHECK(forgetful.best(all) == all[2]);
}

TEST_CASE("a port that requires a global route header has no route to an address without one") {
  verbs::Port port{.active = true, .routes = {{{.lid = 1}}}};
  CHECK(port.route_to({.lid = 2, .global = false}));
  port.grh_required = true;
  CHECK(!port.route_to({.lid = 2, .global = false}));
  CHECK(port.route_to({.lid = 2, .global = true}));
}

TEST_SUITE("fabric" * doctest::skip()) {
  TEST_CASE_FIXTURE(CardRig, "requests share an address handle, and use a card as it works best") {
    for (int i = 0; i < 5; ++i) get();
    CHECK(handles.size() == 1);
    CHECK(dc_read_depths == std::vector{1});
    CHECK(std::set(vectors.begin(), vectors.end()).size() == 8);
    CHECK(registrations.size() == 6);  // Five grants and a staging buffer.
    for (const auto& one : registrations) CHECK(one.address % (2 << 20) == one.pointer % (2 << 20));
    CHECK(strict_registrations() == 0);
    client().open_queue({.objects = {named("key")}, .buffer = buffer, .deadline = soon()})->close();
    CHECK(strict_registrations() == 2);  // The ring and the window.
  }

  TEST_CASE_FIXTURE(CardRig, "a download of a small object registers little") {
    CHECK(client()
              .download({"bucket", "key"}, true, buffer, [](std::string_view bytes) { CHECK(bytes == "old"); })
              .rdma == 3);
    std::erase_if(registrations, [](const auto& one) { return one.length == Lane::bytes; });
    REQUIRE(registrations.size() == 1);
    CHECK(registrations[0].length == 64 << 10);
  }

  TEST_CASE_FIXTURE(CardRig, "both ends follow a change of MTU") {
    SUBCASE("over DC") { options.allow_rc = false; }
    SUBCASE("over RC") { options.allow_dc = false; }
    get();
    mtus.clear();
    change_every_port(IBV_EVENT_PORT_ACTIVE, [](ibv_port_attr& port) { port.active_mtu = IBV_MTU_1024; });
    get();
    CHECK(mtus.size() >= 2);
    CHECK(std::set(mtus.begin(), mtus.end()) == std::set{1024});
  }

  TEST_CASE_FIXTURE(CardRig, "both ends follow a change of GID") {
    get();
    hide_ipv4 = true;
    change_every_port(IBV_EVENT_GID_CHANGE, [](ibv_port_attr&) {});
    get();
    REQUIRE(handles.size() == 2);
    CHECK(handles[0].grh.dgid.global.subnet_prefix == 0);
    CHECK(handles[1].grh.dgid.global.subnet_prefix != 0);
    CHECK(handles[1].grh.sgid_index != handles[0].grh.sgid_index);
  }

  TEST_CASE_FIXTURE(CardRig, "a change of LID is seen") {
    for (const uint16_t lid : {uint16_t{7}, uint16_t{8}}) {
      change_every_port(IBV_EVENT_LID_CHANGE, [lid](ibv_port_attr& port) {
        port.link_layer = IBV_LINK_LAYER_INFINIBAND;
        port.lid = lid;
      });
      CHECK(address().lid == lid);
    }
  }

  TEST_CASE_FIXTURE(CardRig, "a port is left while it is down, and used again when it is up") {
    change_every_port(IBV_EVENT_PORT_ERR, [](ibv_port_attr& port) { port.state = IBV_PORT_DOWN; });
    CHECK_THROWS_WITH(client().get({"bucket", "key"}, {}, buffer), doctest::Contains("active port"));
    CHECK(registrations.empty());
    change_every_port(IBV_EVENT_PORT_ACTIVE, [](ibv_port_attr&) {});
    get();
  }

  TEST_CASE_FIXTURE(CardRig, "a client keeps to RC when an idle connection closes after DC has failed") {
    const Paths other_key = open_paths({.device = paths[0].device().name(), .dc_key = 7});
    Client mismatched(options, other_key);
    for (int i = 0; i < 3; ++i) {
      CHECK(mismatched.get({"bucket", "key"}, {}, buffer).tally.rdma == 3);
      CHECK(eventually([&] { return instance.sessions.sweep(Clock::now() + limits::connection_idle * 2) == 0; }));
    }
    CHECK(handles.size() == 1);  // Each failed transfer over DC would make another.
  }

  TEST_CASE_FIXTURE(CardRig, "a Connect does not wait for another's look-up") {
    std::promise<void> give_up;
    std::atomic<int> look_ups = 0;
    before_rc_rtr = [&, given_up = give_up.get_future().share()](const ibv_qp_attr&) {
      if (look_ups++ > 0) return 0;
      return given_up.wait_for(std::chrono::seconds(30)) == std::future_status::ready ? ETIMEDOUT : ENOMEM;
    };
    auto dead = std::async(std::launch::async, [&] { return connect(hello()); });
    REQUIRE(eventually([&] { return look_ups == 1; }));
    CHECK(!connect(hello()));
    give_up.set_value();
    CHECK(dead.get() == ErrorCode::unreachable);
  }
}
