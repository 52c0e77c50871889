#include "model/sessions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/history.hpp"
#include "wire/digest.hpp"
#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::judge {

Control::Control(const View& exchange)
    : view(exchange),
      request(wire::parse_message(view.x.request.body)),
      answer(view.x.response ? wire::answer_of(*view.x.response) : wire::ParsedMessage()) {}

std::string Control::session() const {
  if (const auto* connect = request.body.AsConnect()) return connect->session;
  if (const auto* disconnect = request.body.AsDisconnect()) return disconnect->session;
  if (const auto* close = request.body.AsCloseQueue()) return close->session;
  if (view.reading) return view.reading->session;
  const auto* fence = request.body.AsFence();
  return fence != nullptr ? fence->session : "";
}

std::string_view Control::feature() const {
  if (request.body.AsReadBatch() != nullptr) return "batch";
  if (view.reading || request.body.AsCloseQueue() != nullptr) return "queue";
  return session().empty() ? "hello" : request.body.AsFence() != nullptr ? "fence" : "rc";
}

std::optional<ErrorCode> Control::error() const {
  const auto* refusal = answer.body.AsError();
  return refusal != nullptr ? std::optional(refusal->code) : std::nullopt;
}

const control::WelcomeT* Control::welcome() const {
  const auto* hello = request.body.AsHello();
  const auto* given = answer.body.AsWelcome();
  return hello != nullptr && given != nullptr && std::ranges::count(hello->versions, given->version) > 0 ? given
                                                                                                         : nullptr;
}

bool Control::is_clean() const {
  const auto* fenced = answer.body.AsFenced();
  return fenced != nullptr && fenced->outcome == control::FenceOutcome::clean;
}

bool Control::names(const wire::Token& token) const {
  const auto* fence = request.body.AsFence();
  return fence != nullptr && fence->session == token.session &&
         std::ranges::count(fence->sequences, token.sequence) > 0;
}

bool Control::is_authentic() const {
  return (view.x.signing == Signing::valid || view.x.signing == Signing::superseded) &&
         view.asked_with(wire::payload_hash_header) == wire::hex(wire::digest("sha256", view.x.request.body));
}

std::string Control::answer_in_words() const {
  if (!view.x.response) return "no response";
  if (answer.kind != wire::MessageKind::valid) {
    return fmt::format("status {}, which is not a control answer ({})", wire::describe_status(*view.x.response),
                       answer.problem);
  }
  if (const auto code = error())
    return fmt::format("the Error {} and status {}", EnumNameErrorCode(*code), view.status());
  if (const auto* fenced = answer.body.AsFenced())
    return fmt::format("Fenced ({})", EnumNameFenceOutcome(fenced->outcome));
  return EnumNameBody(answer.body.type);
}

Sessions::Sessions(const std::vector<View>& side) {
  for (const View& view : side) {
    if (view.s3.operation == Operation::control && view.x.request.method == "POST") controls.emplace_back(view);
    if (view.reading || (view.s3.is_transfer() && view.token.is_ow1())) offers.push_back(&view);
  }
  for (std::size_t index = 0; index < controls.size(); ++index) {
    const Control& control = controls[index];
    if (const auto* welcome = control.welcome()) sessions_.emplace(welcome->session, index);
    if (const auto* connected = control.answer.body.AsConnected();
        connected != nullptr && control.request.body.AsConnect() != nullptr) {
      connections_.emplace(std::pair(control.session(), connected->connection), index);
    }
  }
}

const Control* Sessions::opening(const std::string& session) const {
  const auto found = sessions_.find(session);
  return found == sessions_.end() ? nullptr : &controls[found->second];
}

const Control* Sessions::connecting(const std::string& session, std::uint32_t connection) const {
  const auto found = connections_.find({session, connection});
  return found == connections_.end() ? nullptr : &controls[found->second];
}

const Control* Sessions::disconnecting(const Control& connect) const {
  const auto found = std::ranges::find_if(controls, [&](const Control& c) {
    const auto* disconnect = c.request.body.AsDisconnect();
    return disconnect && c.answer.body.AsDisconnected() && c.is_authentic() && c.session() == connect.session() &&
           disconnect->connection == connect.answer.body.AsConnected()->connection &&
           connect.view.x.answered < c.view.x.sent;
  });
  return found == controls.end() ? nullptr : &*found;
}

const Control* Sessions::clean_fence(const wire::Token& token) const {
  const auto found = std::ranges::find_if(controls, [&](auto& c) { return c.is_clean() && c.names(token); });
  return found == controls.end() ? nullptr : &*found;
}

const Control* Sessions::closing(const View& open) const {
  const wire::Token* token = ow1_of(open);
  const auto found = std::ranges::find_if(controls, [&](const Control& c) {
    const auto* close = c.request.body.AsCloseQueue();
    return token && close && c.answer.body.AsQueueClosed() && c.is_authentic() && close->session == token->session &&
           close->sequence == token->sequence && open.x.answered < c.view.x.sent;
  });
  return found == controls.end() ? nullptr : &*found;
}

std::vector<const Control*> Sessions::during(const trace::Call& call) const {
  std::vector<const Control*> found;
  for (const Control& control : controls) {
    if (call.began < control.view.x.sent && control.view.x.sent < call.ended) found.push_back(&control);
  }
  return found;
}

const wire::Token* ow1_of(const View& view) {
  const wire::ParsedToken& parsed = token_of(view);
  return parsed.kind == TokenKind::ow1 && parsed.token ? &*parsed.token : nullptr;
}

std::optional<ErrorCode> typed_error_of(const View& view) {
  if (view.reading) return view.reading->error;
  return view.token.is_ow1() && view.x.response ? wire::typed_error_of(*view.x.response) : std::nullopt;
}

std::string typed_answer(const View& view) {
  if (view.reading) return Control(view).answer_in_words();
  const auto code = view.answered_with(wire::error_header);
  return fmt::format("{}, and {}", view.answer(),
                     code ? "the typed error " + wire::printable(*code, 64) : "no typed error");
}

bool is_passing_failure(const View& view) {
  const unsigned status = view.status();
  return status == 0 || status == 408 || status == 429 || (status >= 500 && status != 501);
}

bool has_guard(const View& view) { return wire::has_guard(view.x.request); }
std::optional<std::string> instance_asked_of(const View& view) { return view.asked_with(wire::instance_header); }
std::optional<std::string> instance_answering(const View& view) { return view.answered_with(wire::instance_header); }

bool has_typed_form(const View& view, ErrorCode code) {
  const trace::Response right = wire::typed_error(code);
  return view.status() == right.status &&
         view.answered_with(wire::reply_header) == right.headers.get(wire::reply_header);
}

bool has_wrong_md5(const View& put) {
  const wire::Token* token = ow1_of(put);
  const auto payload =
      token != nullptr && put.s3.is_put() && !token->content_md5.empty() ? payload_of(put) : std::nullopt;
  return payload && wire::digest("md5", *payload) != token->content_md5;
}

std::string access_key_of(const View& view) {
  return wire::parse_authorization(view.x.request).value_or(wire::Authorization{}).access_key;
}

bool has_later_fields(const Content& message) {
  if (wire::parse_message(message).kind != wire::MessageKind::valid) return false;
  const std::string text = message.str();
  const std::vector<std::uint8_t> aligned(text.begin(), text.end());
  return flatbuffers::GetRoot<flatbuffers::Table>(aligned.data())->CheckField(control::Message::VT_BODY + 2);
}

std::optional<std::string> checksum_of(const View& view, std::string_view header) {
  auto value = view.asked_with(header);
  if (value != wire::put_guard) return value;
  const wire::Token* token = ow1_of(view);
  return token != nullptr && !token->content_md5.empty() ? std::optional(wire::base64(token->content_md5))
                                                         : std::nullopt;
}

}  // namespace objwire::judge
