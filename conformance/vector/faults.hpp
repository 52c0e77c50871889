// What the emulated NIC and the proxy do to a step's traffic.
#pragma once

#include "vector/patch.hpp"

namespace objwire::vector {

enum class NicFault { hold, hold_last, delay, cut, fail, refuse_registration, drop };

/// What the proxy does to some of a call's requests.
struct HttpFault {
  static constexpr std::string_view table = "HTTP fault";
  enum class Request { forward, strip_token, answer, stall, drop, duplicate, ignore_range };
  enum class Response { send, stall, drop, cut, garbage };

  std::string on = "token";
  unsigned skip = 0;
  std::optional<unsigned> times;
  Request request = Request::forward;
  std::optional<unsigned> status;
  std::string code;
  trace::Headers set;
  std::vector<std::string> remove;
  std::optional<std::uint64_t> body;
  std::int64_t count_off_by = 0;
  bool add_checksum = false;
  Response response = Response::send;
  std::string error;
  std::optional<MessageSpec> message;

  void declare(Fields& fields);
};

struct Faults {
  std::optional<NicFault> nic;
  std::uint64_t after_bytes = 0;
  std::optional<std::uint64_t> at_byte;
  unsigned after_requests = 0;
  std::vector<HttpFault> http;

  /// Adds its fields to those that stand beside a verb.
  void declare(Fields& fields);

  bool any() const { return nic || !http.empty(); }
  /// Whether the NIC makes the transfer fail.
  bool break_transfer() const { return nic == NicFault::cut || nic == NicFault::fail || nic == NicFault::drop; }
};

}  // namespace objwire::vector
