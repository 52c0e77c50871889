// How the suite's own peers behave. A default-constructed policy is correct. There are three ways to vary it: change
// a setting, assign a hook that edits data on its way through the peer, or supply a subclass that overrides one step.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/verbs.hpp"
#include "trace/message.hpp"
#include "wire/sigv4.hpp"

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
struct Catalogue;
struct Round;
struct Exchange;
struct Transfer;
class ServerQueue;
struct QueueSetup;
class Call;
class Client;
class ClientQueue;
struct ClientSetup;
struct Grant;
struct Offer;
struct Timeouts;

// The defaults of the policies' replaceable functions.
void run_to_completion(Exchange& exchange, Transfer& transfer);
std::shared_ptr<ServerQueue> standard_server_queue(const QueueSetup& setup);
std::shared_ptr<Client> standard_client(const ClientSetup& setup);
std::shared_ptr<ClientQueue> standard_client_queue(Client& client, std::uint32_t slots);

struct ServerPolicy {
  /// What Hello offers. With no features the server speaks Core alone.
  std::vector<std::string> features{"hello", "token", "rc", "fence", "batch", "queue"};
  /// `dc` also needs a device that has it.
  std::vector<std::string> transports{"dc", "rc"};
  /// How long an operation may stay incomplete before its transfer fails.
  std::chrono::milliseconds completion_timeout{8000};
  /// The `timeout` of its queue pairs, if it runs as `objwire peer`.
  std::uint8_t ack_timeout = io::VerbsOptions().ack_timeout;
  /// The remote access with which staging memory is registered.
  io::RemoteAccess staging_access = io::RemoteAccess::none;
  /// How many queues a session may have open.
  std::uint32_t max_queues = 8;

  /// Moves the payload of a request, between on_plan and on_moved.
  std::function<void(Exchange&, Transfer&)> run_transfer = run_to_completion;
  std::function<std::shared_ptr<ServerQueue>(const QueueSetup&)> make_queue = standard_server_queue;

  Hook<Exchange&> on_arrival;                     // The signature and token are read; nothing is decided.
  Hook<Exchange&> on_request;                     // It is authenticated.
  Hook<Exchange&, Transfer&> on_plan;             // Its operations are about to be posted.
  Hook<Exchange&, Transfer&> on_moved;            // They have ended.
  Hook<Exchange&, trace::Response&> on_response;  // Any response is about to be sent.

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
  /// Whether it learns an object's size by a HEAD, and rejects a buffer that is too small before it sends a GET.
  bool heads_first = false;
  /// How many tokens it tries for one object request. An attempt sends at most one Hello, one Connect and one token,
  /// so the default stays within HEL-9.
  unsigned max_attempts = 7;
  /// How many tokens it tries for one ReadBatch or OpenQueue.
  unsigned max_control_attempts = 4;
  /// How many times it repeats a failed transfer, for each path that it has.
  unsigned retries_per_path = 1;

  std::function<std::shared_ptr<Client>(const ClientSetup&)> make_client = standard_client;
  std::function<std::shared_ptr<ClientQueue>(Client&, std::uint32_t slots)> make_queue = standard_client_queue;

  Hook<adapter::CommandT&> on_command;            // It may reject the command with a Failure.
  Hook<const Call&, Timeouts&> on_start;          // A call's clock is about to start.
  Hook<const Call&, Grant&> on_grant;             // Memory is about to be registered for one request.
  Hook<const Call&, Offer&> on_offer;             // A token is about to be encoded.
  Hook<const Call&, trace::Request&> on_request;  // Any request is about to be signed.
  Hook<const Call&, const trace::Request&, wire::Credentials&> on_signing;  // These are about to sign it.
  Hook<const Call&, trace::Request&> on_signed;                             // It is about to be sent.
  Hook<const Call&, const trace::Request&, trace::Response&> on_response;  // The client is about to judge the response.
  Hook<const Call&, Offer&> on_release;                                    // A token's request has ended.
  Hook<const adapter::CommandT&, adapter::AnswerT&> on_answer;
};

}  // namespace objwire::peers
