// The way by which a server reaches the benchmark's own memory on one device, and the tokens that name it.
#pragma once

#include "bench/site.hpp"
#include "bindings/ow1/control.hpp"

namespace objwire::bench {

/// A DC target with Core's text token, or an RC connection in a session of its own. One thread at a time may use it.
class Route {
 public:
  /// Throws NotMeasured if the server will not connect.
  Route(run::Lab& lab, std::shared_ptr<io::Device> on, bool dc);
  ~Route();
  Route(const Route&) = delete;

  const std::shared_ptr<io::Device> device;

  void add_token(trace::Request& request, const trace::Segment& window);

 private:
  void connect(io::Family family);

  run::Lab& lab_;
  std::optional<io::DcTarget> target_;
  std::optional<io::QueuePair> queue_pair_;
  std::string instance_;
  wire::Token token_;
};

/// Whether to use DC rather than RC. Throws NotMeasured if the two ends share no transport.
bool chooses_dc(Site& site);

/// Registers at addresses that no earlier registration had (INV-3).
io::Region grant(const std::shared_ptr<io::Device>& device, std::span<char> memory, io::RemoteAccess access);

}  // namespace objwire::bench
