// How the suite's own peers behave. A default-constructed policy is correct. A mutant overrides one thing in it:
// a setting, a hook that edits data on its way through the peer, or a fault that leaves one safeguard out.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trace/message.hpp"

namespace objwire::adapter {
struct CommandT;
struct AnswerT;
}  // namespace objwire::adapter

namespace objwire::peers {

/// Does nothing until a function is assigned to it.
template <class... Arguments>
class Hook {
 public:
  Hook& operator=(std::function<void(Arguments...)> function) {
    function_ = std::move(function);
    return *this;
  }
  void operator()(Arguments... arguments) const {
    if (function_) function_(arguments...);
  }

 private:
  std::function<void(Arguments...)> function_;
};

// Defined in peers/server/ and peers/client/.
enum class ClientFault : std::uint8_t;
enum class QueueFault : std::uint8_t;
struct Catalogue;
struct Round;
struct Exchange;
struct Transfer;
class Call;
struct Grant;
struct Offer;

struct ServerPolicy {
  /// What Hello offers. With no features the server speaks Core alone.
  std::vector<std::string> features{"hello", "token", "rc", "fence", "batch", "queue"};
  /// `dc` also needs a device that has it.
  std::vector<std::string> transports{"dc", "rc"};
  /// How long an operation may stay incomplete before its transfer fails.
  std::chrono::milliseconds patience{8000};
  /// Whether staging memory is registered for remote access.
  bool exposes_staging = false;

  Hook<Exchange&> on_arrival;                     // The signature and token are read; nothing is decided.
  Hook<Exchange&> on_request;                     // It is authenticated.
  Hook<Exchange&, Transfer&> on_plan;             // Its operations are about to be posted.
  Hook<Exchange&, Transfer&> on_moved;            // They have ended.
  Hook<Exchange&, trace::Response&> on_response;  // Any response is about to be sent.

  QueueFault queue_fault{};
  Hook<Catalogue&, Round&> on_reads;    // A batch, or some entries of a ring, are about to be checked.
  Hook<Catalogue&, Round&> on_checked;  // They have their statuses.
  Hook<Catalogue&, Round&> on_round;    // Their operations are about to be posted.
};

struct ClientPolicy {
  bool falls_back = true;
  /// Whether it takes the payload from the body of a declined GET, or asks again.
  bool uses_in_band_body = true;
  /// Whether even a whole GET has a Range.
  bool always_ranged = false;
  /// Whether it learns an object's size by a HEAD, and refuses a buffer that is too small before it sends a GET.
  bool heads_first = false;
  ClientFault fault{};

  Hook<adapter::CommandT&> on_command;            // It may refuse the command with a Failure.
  Hook<const Call&, Grant&> on_grant;             // Memory is about to be registered for one request.
  Hook<const Call&, Offer&> on_offer;             // A token is about to be encoded.
  Hook<const Call&, trace::Request&> on_request;  // Any request is about to be signed.
  Hook<const Call&, trace::Request&> on_signed;   // It is about to be sent.
  Hook<const Call&, const trace::Request&, trace::Response&> on_response;  // The client is about to judge the response.
  Hook<const Call&, Offer&> on_release;                                    // A token's request has ended.
  Hook<const adapter::CommandT&, adapter::AnswerT&> on_answer;
};

}  // namespace objwire::peers
