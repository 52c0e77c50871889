// Where a request names its bucket. Traces hold path-style requests, whatever the server wants.
#pragma once

#include <string>

#include "trace/message.hpp"

namespace objwire::run {

struct VirtualHosts {
  std::string domain;  // What follows the bucket's name in Host. Empty if requests are path-style.

  /// The Host of a path-style request to a server at `authority`.
  std::string host_for(const trace::Request& request, const std::string& authority) const;
  /// The request as it is sent: if its Host names the bucket, its path no longer does.
  trace::Request addressed(trace::Request request) const;
};

}  // namespace objwire::run
