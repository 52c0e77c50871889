// What the proxy knows of the extensions.
#pragma once

#include <map>
#include <mutex>

#include "bindings/cuobject/token.hpp"
#include "proxy/pending_request.hpp"
#include "trace/trace.hpp"

namespace objwire::run {

/// Which of the client's queue pairs each RC connection ends at. Thread-safe.
class Connections {
 public:
  /// Takes note of a Connect that succeeded, and ignores any other exchange.
  void note(const trace::Request& request, const trace::Response& response);
  /// The queue pair through which a token's window is reached; 0 if there is none.
  std::uint32_t target_of(const wire::Token& token);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, std::uint32_t>, std::uint32_t> targets_;
};

/// The token of a request's header, or of its ReadBatch or OpenQueue.
std::optional<wire::Token> token_in(const trace::Request& request);
std::optional<trace::Ring> ring_in(const trace::Request& request);
/// Whether the request is the ReadBatch or OpenQueue that such a call makes.
bool is_message_of(PendingRequest::Kind kind, const trace::Request& request);

/// Whether this is a control request of the kind that the fault is `on`.
bool aims_at_control(const vector::HttpFault& fault, const trace::Request& request);
/// Puts the fault's typed error or message, if it has one, in place of the response.
void reword_answer(trace::Response& response, const vector::HttpFault& fault);
/// Takes every other feature out of a Welcome. A client that cannot be told which extensions to use then sends text
/// tokens, which Core needs, and still has its proof that the endpoint knows tokens.
void offer_hello_alone(trace::Response& response);

/// The outcome of the fences for a call's tokens: "fence-kept", "fence-unclean" or neither.
std::set<std::string> fence_outcomes(const trace::Trace& trace, const std::string& step);

}  // namespace objwire::run
