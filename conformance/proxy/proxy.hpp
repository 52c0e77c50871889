// Stands between a client and its server: records both sides, and injects the faults that a step names.
#pragma once

#include "io/tcp_server.hpp"
#include "proxy/pending_request.hpp"
#include "proxy/proxy_control.hpp"
#include "proxy/upstream.hpp"

namespace objwire::run {

class Proxy {
 public:
  /// Arms a step's NIC fault for the first window that its call offers. A refused registration needs no window.
  using Arm = std::function<void(PendingRequest&, const trace::Window&)>;

  Proxy(Lab& lab, Recorder& recorder, Upstream& upstream, trace::Certificate certificate, Arm arm);
  ~Proxy();

  std::string url() const { return (identity_ ? "https://" : "http://") + server_.address().authority(); }
  /// The authority that the client is to trust. Empty for HTTP.
  const std::string& ca_file() const { return ca_file_; }

  /// HTTP requests for the call's key are taken to be its own between these two calls.
  void enter(PendingRequest& pending);
  void leave(PendingRequest& pending);
  /// Whether an HTTP request of the call is still on its way through.
  bool carrying(const PendingRequest& pending);
  /// The client should sign with these from now on.
  void rotate(const wire::Credentials& credentials);
  /// From now on, it declines the tokens that name these devices, as a server does that cannot resolve their addresses.
  void decline_devices(std::set<unsigned> devices);

 private:
  /// One request on its way through.
  struct ProxiedRequest {
    trace::Request request;
    wire::S3Request s3;
    std::size_t asked = 0;
    trace::Signing signing = trace::Signing::valid;
    bool resign = false;
    bool meets_nic_fault = false;
    PendingRequest* pending = nullptr;
    const vector::HttpFault* fault = nullptr;
  };

  void serve(io::HttpConnection& connection);
  ProxiedRequest admit(const trace::Request& request);
  bool names_declined_device(const trace::Request& request) const;
  const vector::HttpFault* fault_for(const ProxiedRequest& proxied);
  /// Repeats a rejected request without its token, if the answer can show which side was at fault.
  std::optional<std::size_t> send_twin(trace::Exchange exchange, const wire::S3Request& s3, unsigned status);
  /// Returns whether the connection goes on.
  bool relay(ProxiedRequest& proxied, io::HttpConnection& connection);
  std::optional<trace::Response> forward(ProxiedRequest& proxied);
  void stall(PendingRequest& pending);

  Lab& lab_;
  Recorder& recorder_;
  Upstream& upstream_;
  Arm arm_;
  const std::unique_ptr<io::TlsIdentity> identity_;  // Null for HTTP.
  std::string ca_file_;
  Connections connections_;
  std::mutex mutex_;
  std::vector<PendingRequest*> running_;
  std::map<const PendingRequest*, int> carried_;
  std::map<const PendingRequest*, unsigned> s3_requests_;  // How many each call has made.
  std::map<std::pair<const PendingRequest*, const vector::HttpFault*>, unsigned> matches_;
  std::optional<wire::Credentials> rotated_;
  std::set<unsigned> declined_devices_;
  std::uint64_t body_bytes_ = 0;
  std::atomic<bool> closing_ = false;
  io::TcpServer server_;
};

}  // namespace objwire::run
