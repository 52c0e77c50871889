// A test server with an RDMA device. Tests that use it run only with --no-skip, inside `objwire exec`.
#pragma once

#include <doctest/doctest.h>

#include "client/client.hpp"
#include "test_server.hpp"

namespace b {

struct RdmaServer : TestServer {
  explicit RdmaServer(std::unique_ptr<Store> store = make_memory_store(8 << 20)) : TestServer(std::move(store)) {
    REQUIRE(!paths.empty());
    instance.fabric = std::make_unique<Fabric>(std::move(verbs::open_devices({}).at(0)));
    REQUIRE(send("PUT", "/bucket").ok());
    REQUIRE(send("PUT", "/bucket/key", "old").ok());
  }

  template <typename Table>
  control::BodyUnion ask(Table table) {
    return parse_message(body_of(send("POST", std::string(control_path), encode_message(std::move(table))))).body;
  }
  std::string hello() { return ask(control::HelloT{.versions = {1}}).AsWelcome()->session; }
  /// The code of the refusal, if it is one. No packet is sent, so the client needs no queue pair.
  std::optional<ErrorCode> connect(const std::string& session) {
    control::ConnectT request;
    request.session = session;
    request.queue_pair = to_wire({address(), 1});
    request.mtu = 1024;
    request.read_depth = 1;
    const auto answer = ask(std::move(request));
    return answer.AsConnected() ? std::nullopt : std::optional(answer.AsError()->code);
  }
  Address address() const { return paths[0].device().port()->preferred_route().address; }

  Paths paths = open_paths({});
};

}  // namespace b
