// The runner as a client of the extensions: its sessions and connections, its ow1 tokens and its control requests.
#pragma once

#include <functional>
#include <list>

#include "bindings/ow1/control.hpp"
#include "steps/channel.hpp"

namespace objwire::run {

/// One for each case. Everything but its parting Disconnects is part of the trace.
class SessionChannel final : public Channel {
 public:
  SessionChannel(Lab& lab, Upstream& upstream, vector::Form form);
  ~SessionChannel() override;

  std::uint32_t offer(trace::Request& request, const std::vector<trace::Segment>& segments,
                      const TokenOptions& options) override;
  /// A token for a batch or a queue, and the session that it is of.
  struct Minted {
    std::string text;
    std::uint32_t target = 0;
    std::uint64_t sequence = 0;
    const objwire::control::WelcomeT* welcome = nullptr;
  };
  Minted mint(const std::vector<trace::Segment>& segments, const TokenOptions& options, std::string content_md5 = "");
  std::uint32_t max_queues(const TokenOptions& options);

  /// Makes a request from the JSON table that a correct client would send, and the server's instance.
  using Encode = std::function<trace::Request(const std::string& table, std::string_view instance)>;
  /// Sends a message of this type, and returns the names for how it ended. A session or connection that it opens
  /// takes the label.
  std::set<std::string> send_message(const std::string& label, const std::string& type, const TokenOptions& options,
                                     const Encode& encode);
  /// The server has restarted, so a step that names no session gets a new one.
  void forget_session();

 private:
  struct Session;
  struct Connection;
  struct Target;

  Session& session_for(const TokenOptions& options);
  Session& open_session();
  Connection& connection_for(const TokenOptions& options);
  Connection& prepare_connection(Session& session, const TokenOptions& options);
  const wire::QueuePairAddress& target_for(const vector::WindowSpec& spec);
  /// Sends a control request.
  std::optional<trace::Response> ask(trace::Request request, const std::string& label = "",
                                     trace::Signing signing = trace::Signing::valid);

  Lab& lab_;
  Upstream& upstream_;
  const vector::Form form_;
  std::mutex mutex_;
  std::list<Session> sessions_;
  std::list<Connection> connections_;
  std::list<Target> targets_;
  Session* usual_ = nullptr;
  std::map<std::string, Session*> named_sessions_;
  std::map<std::string, Connection*> named_connections_;
};

/// Sets each header, or removes it if its value is empty.
void override_headers(trace::Request& request, const trace::Headers& headers);

/// The names for how a control request ended.
std::set<std::string> outcomes_of(const std::optional<trace::Response>& response);

/// What a server offers, going by its answer to a Hello that is part of no case.
struct Offered {
  std::set<std::string> features;
  std::set<std::string> transports;
};
Offered discover(Lab& lab);

}  // namespace objwire::run
