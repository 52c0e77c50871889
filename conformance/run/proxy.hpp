// Stands between a client and its server: records both sides, and injects the faults that a step names.
#pragma once

#include "io/tcp_server.hpp"
#include "run/proxy_control.hpp"
#include "run/scene.hpp"

namespace objwire::run {

class Proxy {
 public:
  /// Arms a step's NIC fault for the first window that its call offers.
  using Arm = std::function<void(Flight&, const trace::Window&)>;

  Proxy(Lab& lab, Recorder& recorder, Upstream& upstream, Arm arm);
  ~Proxy();

  std::string url() const { return server_.address().url(); }

  /// Requests for a flight's key are its own between these two calls.
  void enter(Flight& flight);
  void leave(Flight& flight);
  /// Whether a request of the flight is still on its way through.
  bool carrying(const Flight& flight);
  /// The client should sign with these from now on.
  void rotate(const wire::Credentials& credentials);

 private:
  /// One request on its way through.
  struct Passage {
    trace::Request request;
    wire::S3Request s3;
    std::size_t asked = 0;
    trace::Signing signing = trace::Signing::valid;
    bool resign = false;
    Flight* flight = nullptr;
    const vector::HttpFault* fault = nullptr;
  };

  void serve(io::HttpConnection& connection);
  Passage admit(const trace::Request& request);
  const vector::HttpFault* fault_for(const Passage& passage);
  /// Returns whether the connection goes on.
  bool relay(Passage& passage, io::HttpConnection& connection);
  std::optional<trace::Response> forward(Passage& passage);
  void stall(Flight& flight);

  Lab& lab_;
  Recorder& recorder_;
  Upstream& upstream_;
  Arm arm_;
  Connections connections_;
  std::mutex mutex_;
  std::vector<Flight*> running_;
  std::map<const Flight*, int> carried_;
  std::map<std::pair<const Flight*, const vector::HttpFault*>, unsigned> matches_;
  std::optional<wire::Credentials> rotated_;
  std::uint64_t body_bytes_ = 0;
  std::atomic<bool> closing_ = false;
  io::TcpServer server_;
};

}  // namespace objwire::run
