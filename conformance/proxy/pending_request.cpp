#include "proxy/pending_request.hpp"

#include <algorithm>

namespace objwire::run {

using vector::HttpFault;
using vector::NicFault;

bool PendingRequest::is_held() const { return faults.nic == NicFault::hold || faults.nic == NicFault::hold_last; }

bool PendingRequest::pauses() const {
  return is_held() || std::ranges::any_of(faults.http, [](const HttpFault& fault) {
           return fault.request == HttpFault::Request::stall || fault.response == HttpFault::Response::stall;
         });
}

}  // namespace objwire::run
