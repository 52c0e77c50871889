#include "steps/session_channel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/control.hpp"
#include "peers/random.hpp"
#include "wire/text.hpp"

namespace objwire::run {

using vector::WindowSpec;

struct SessionChannel::Session {
  control::WelcomeT welcome;
  std::uint64_t last_sequence = 0;
};

struct SessionChannel::Connection {
  Session* session;
  WindowSpec spec;
  std::optional<io::QueuePair> queue_pair;
  std::uint32_t queue_pair_number = 0;
  control::ConnectT connect;
  std::uint32_t number = 0;  // 0 unless the server has opened it.
  bool shared = false;

  /// Brings the queue pair up, if the server agreed to what it was sent.
  void complete(const control::ConnectT* sent, const control::ConnectedT* connected) {
    if (sent == nullptr || connected == nullptr || wire::disagreement(*sent, *connected)) return;
    queue_pair->connect({wire::from_message(*connected->queue_pair), sent->psn, connected->mtu, connected->read_depth});
    number = connected->connection;
    if (spec.flaw == WindowSpec::Flaw::dead_target) queue_pair.reset();
  }
};

struct SessionChannel::Target {
  WindowSpec spec;
  DcEnd end;
};

namespace {

constexpr std::string_view plain_hello = R"({"versions":[1],"agent":"objwire )" OBJWIRE_VERSION "\"}";

bool same_way(const WindowSpec& a, const WindowSpec& b) {
  return a.device == b.device && a.ipv6 == b.ipv6 && a.global == b.global && a.flaw == b.flaw;
}

template <class Table>
trace::Request request_for(Table table, std::string_view instance = "") {
  return wire::control_request(wire::encode_message(wire::make_body(std::move(table))), instance);
}

trace::Request hello_request() {
  return request_for(control::HelloT{{}, {wire::protocol_version}, "objwire " OBJWIRE_VERSION});
}

control::BodyUnion answer_in(const std::optional<trace::Response>& response) {
  return response ? wire::answer_of(*response).body : control::BodyUnion();
}

[[noreturn]] void give_up(std::string_view request, const std::optional<trace::Response>& response) {
  const control::BodyUnion answer = answer_in(response);
  throw Skip(fmt::format("a {} that sets the case up got {}", request,
                         answer.AsError() != nullptr ? wire::error_name(answer.AsError()->code)
                         : response                  ? wire::describe_status(*response)
                                                     : "no response"),
             true);
}

}  // namespace

void override_headers(trace::Request& request, const trace::Headers& headers) {
  for (const auto& [name, value] : headers.fields)
    value.empty() ? request.headers.erase(name) : request.headers.set(name, value);
}

std::set<std::string> outcomes_of(const std::optional<trace::Response>& response) {
  using control::ErrorCode;
  const control::BodyUnion answer = answer_in(response);
  if (const auto* error = answer.AsError()) {
    const ErrorCode code = error->code;
    const bool at_will =
        code == ErrorCode::unknown_session || code == ErrorCode::unreachable || code == ErrorCode::over_limit;
    return {wire::error_name(code), at_will ? "declined" : code == ErrorCode::busy ? "busy" : "refused"};
  }
  if (const auto* fenced = answer.AsFenced()) {
    if (fenced->outcome == control::FenceOutcome::clean) return {"clean"};
    return {EnumNameFenceOutcome(fenced->outcome), "declined"};
  }
  if (answer.AsQueueClosed() != nullptr) return {"closed"};
  if (answer.type != control::Body::NONE) return {trace::lower(EnumNameBody(answer.type))};
  return {std::string(name(wire::outcome_of(response)))};
}

SessionChannel::SessionChannel(Lab& lab, Upstream& upstream, vector::Form form)
    : lab_(lab), upstream_(upstream), form_(form) {}

SessionChannel::~SessionChannel() {
  const io::Shield shield;
  try {
    for (const Connection& connection : connections_) {
      const control::WelcomeT& welcome = connection.session->welcome;
      if (connection.number != 0)
        lab_.ask(request_for(control::DisconnectT{{}, welcome.session, connection.number}, welcome.instance));
    }
  } catch (const io::Error&) {  // The health check that follows a case reports a server that has gone.
  }
}

std::optional<trace::Response> SessionChannel::ask(trace::Request request, const std::string& label,
                                                   trace::Signing signing) {
  upstream_.sign(request, signing);
  const bool may_hang_up = request.body.size() > wire::largest_message;
  const std::size_t index = upstream_.open({.step = label, .request = std::move(request), .signing = signing});
  if (may_hang_up) upstream_.abandon(index);
  return upstream_.send(index);
}

SessionChannel::Session& SessionChannel::open_session() {
  const auto response = ask(hello_request());
  const control::BodyUnion answer = answer_in(response);
  if (answer.AsWelcome() == nullptr) give_up("Hello", response);
  return sessions_.emplace_back(*answer.AsWelcome());
}

SessionChannel::Session& SessionChannel::session_for(const TokenOptions& options) {
  const vector::TokenSpec& spec = options.token;
  if (!spec.session.empty()) {
    if (!named_sessions_.contains(spec.session))
      throw Skip(fmt::format("\"{}\" opened no session", spec.session), true);
    return *named_sessions_[spec.session];
  }
  if (!spec.connection.empty()) return *connection_for(options).session;
  if (usual_ == nullptr) usual_ = &open_session();
  return *usual_;
}

void SessionChannel::forget_session() {
  const std::lock_guard lock(mutex_);
  usual_ = nullptr;
}

SessionChannel::Connection& SessionChannel::prepare_connection(Session& session, const TokenOptions& options) {
  const WindowSpec& spec = options.window;
  if (lab_.devices.empty()) throw Skip("needs an RDMA device");
  const auto& device = lab_.devices.at(spec.device);
  Connection& made =
      connections_.emplace_back(&session, spec, io::QueuePair::rc(device, family_for(*device, spec), access_for(spec)));
  made.queue_pair_number = made.queue_pair->address().number;
  made.connect.session = session.welcome.session;
  made.connect.queue_pair = wire::to_message(as_named(made.queue_pair->address(), spec, options.address_seed));
  made.connect.psn = peers::random_number() & 0xffffff;
  made.connect.mtu = device->mtu();
  made.connect.read_depth = device->read_depth();
  return made;
}

// Transfers share a connection, except those whose trouble would block or close it.
SessionChannel::Connection& SessionChannel::connection_for(const TokenOptions& options) {
  if (const std::string& label = options.token.connection; !label.empty()) {
    if (!named_connections_.contains(label)) throw Skip(fmt::format("\"{}\" opened no connection", label), true);
    return *named_connections_[label];
  }
  Session* session = &session_for(options);
  const bool shared = !options.dedicated_connection && options.window.flaw == WindowSpec::Flaw::none;
  for (Connection& known : connections_) {
    if (shared && known.shared && known.session == session && same_way(known.spec, options.window)) return known;
  }
  if (std::ranges::count(connections_, session, &Connection::session) >= session->welcome.limits->max_connections) {
    session = usual_ = &open_session();
  }
  Connection& made = prepare_connection(*session, options);
  const auto response = ask(request_for(made.connect, session->welcome.instance));
  made.complete(&made.connect, answer_in(response).AsConnected());
  if (made.number == 0) give_up("Connect", response);
  made.shared = shared;
  return made;
}

const wire::QueuePairAddress& SessionChannel::target_for(const WindowSpec& spec) {
  for (const Target& known : targets_) {
    if (same_way(known.spec, spec)) return known.end.address;
  }
  return targets_.emplace_back(spec, DcEnd(lab_, spec)).end.address;
}

SessionChannel::Minted SessionChannel::mint(const std::vector<trace::Segment>& segments, const TokenOptions& options,
                                            std::string content_md5) {
  const vector::TokenSpec& spec = options.token;
  const std::lock_guard lock(mutex_);
  wire::Token token{.segments = segments, .direction = options.for_put ? wire::Direction::put : wire::Direction::get};
  const Connection* connection = form_ == vector::Form::rc ? &connection_for(options) : nullptr;
  Session& session = connection != nullptr && spec.session.empty() ? *connection->session : session_for(options);
  if (connection != nullptr) {
    token.connection = connection->number;
  } else {
    token.dc = target_for(options.window);
  }
  token.session = session.welcome.session;
  token.sequence =
      spec.past_window ? session.welcome.limits->replay_window + *spec.past_window : ++session.last_sequence;
  token.content_md5 = std::move(content_md5);
  std::string text = wire::to_ow1(token);
  if (spec.ow1.changes_anything()) {
    text = wire::ow1_from_json(spec.ow1.applied_to(wire::to_json(token)), spec.ow1.later_fields);
  }
  return {reworded(text, spec.edit), connection != nullptr ? connection->queue_pair_number : token.dc->number,
          wire::parse_token(text).token.value_or(token).sequence, &session.welcome};
}

std::uint32_t SessionChannel::max_queues(const TokenOptions& options) {
  const std::lock_guard lock(mutex_);
  return session_for(options).welcome.limits->max_queues;
}

std::uint32_t SessionChannel::offer(trace::Request& request, const std::vector<trace::Segment>& segments,
                                    const TokenOptions& options) {
  std::string content_md5;
  if (options.for_put && options.token.guard) {
    content_md5 = wire::from_base64(request.headers.get("content-md5").value_or("")).value_or("");
    request.headers.set("Content-MD5", std::string(wire::put_guard));
  }
  const Minted token = mint(segments, options, content_md5);
  wire::add_token(request, token.text);
  const std::string instance = options.instance.value_or(token.welcome->instance);
  override_headers(request, {{{std::string(wire::instance_header), instance}}});
  return token.target;
}

std::set<std::string> SessionChannel::send_message(const std::string& label, const std::string& type,
                                                   const TokenOptions& options, const Encode& encode) {
  const vector::TokenSpec& spec = options.token;
  std::unique_lock lock(mutex_);
  // Even before a Hello, so that the trace shows that the server has extensions.
  Session& session = session_for(options);
  const std::string& name = session.welcome.session;
  Connection* made = type == "Connect" ? &prepare_connection(session, options) : nullptr;
  std::string table = "{}";
  if (type == "Hello") table = plain_hello;
  if (type == "Fence") table = fmt::format(R"({{"session":"{}","wait_ms":2000}})", name);
  if (type == "CloseQueue") table = fmt::format(R"({{"session":"{}"}})", name);
  if (type == "Disconnect")
    table = fmt::format(R"({{"session":"{}","connection":{}}})", name,
                        spec.connection.empty() ? 0 : connection_for(options).number);
  if (made != nullptr) table = wire::to_json(wire::make_body(made->connect));
  const trace::Request request = encode(table, type == "Hello" ? "" : session.welcome.instance);

  lock.unlock();
  const auto response = ask(request, label, spec.signing);
  lock.lock();
  const control::BodyUnion answer = answer_in(response);
  if (answer.AsWelcome() != nullptr) named_sessions_[label] = &sessions_.emplace_back(*answer.AsWelcome());
  if (made != nullptr) made->complete(wire::parse_message(request.body).body.AsConnect(), answer.AsConnected());
  if (made != nullptr && made->number != 0) named_connections_[label] = made;
  return outcomes_of(response);
}

Offered discover(Lab& lab) {
  Offered offered;
  trace::Response response;
  try {
    io::poll_until(io::after(lab.scaled(1000)), [&] { return (response = lab.ask(hello_request())).status != 503; });
  } catch (const io::Error&) {
    return offered;
  }
  // A server whose answer is wrong is still judged on it. One that has only other versions may say `unsupported`.
  const control::BodyUnion answer = answer_in(response);
  const control::ErrorT* error = answer.AsError();
  const bool is_wrong_error =
      error != nullptr && error->code != control::ErrorCode::unsupported && response.status != 503;
  if (wire::has_control_type(response) && (response.ok() || is_wrong_error)) offered.features.insert("hello");
  if (answer.AsWelcome() == nullptr) return offered;
  for (const char* feature : wire::known_features) {
    if (wire::offers_feature(*answer.AsWelcome(), feature)) offered.features.insert(feature);
  }
  for (const char* transport : {"dc", "rc"}) {
    if (wire::offers_transport(*answer.AsWelcome(), transport)) offered.transports.insert(transport);
  }
  return offered;
}

}  // namespace objwire::run
