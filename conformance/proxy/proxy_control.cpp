#include "proxy/proxy_control.hpp"

#include <algorithm>

#include "bindings/ow1/reads.hpp"
#include "model/sessions.hpp"

namespace objwire::run {
namespace {

control::BodyUnion message_in(const trace::Request& request) {
  return request.target == wire::control_path ? wire::parse_message(request.body).body : control::BodyUnion();
}

}  // namespace

void Connections::note(const trace::Request& request, const trace::Response& response) {
  const control::BodyUnion asked = message_in(request);
  if (asked.AsConnect() == nullptr) return;
  const control::BodyUnion answer = wire::answer_of(response).body;
  if (answer.AsConnected() == nullptr) return;
  const std::lock_guard lock(mutex_);
  targets_[{asked.AsConnect()->session, answer.AsConnected()->connection}] = asked.AsConnect()->queue_pair->qpn;
}

std::uint32_t Connections::target_of(const wire::Token& token) {
  const std::lock_guard lock(mutex_);
  return token.dc ? token.dc->number : targets_[{token.session, token.connection}];
}

std::optional<wire::Token> token_in(const trace::Request& request) {
  const control::BodyUnion message = message_in(request);
  const auto reading = wire::reading_in(message);
  return reading ? wire::parse_token(reading->token).token : wire::token_of(request).token;
}

std::optional<trace::Ring> ring_in(const trace::Request& request) {
  const control::BodyUnion message = message_in(request);
  if (message.AsOpenQueue() == nullptr) return std::nullopt;
  const control::RingT& ring = *message.AsOpenQueue()->ring;
  return trace::Ring{{ring.address, wire::RingLayout{ring.entries}.size(), ring.rkey}, ring.entries};
}

bool is_message_of(PendingRequest::Kind kind, const trace::Request& request) {
  if (kind == PendingRequest::Kind::read_batch) return message_in(request).type == control::Body::ReadBatch;
  return kind == PendingRequest::Kind::open_queue && message_in(request).type == control::Body::OpenQueue;
}

bool aims_at_control(const vector::HttpFault& fault, const trace::Request& request) {
  std::string type = fault.on;
  std::erase(type, '-');
  return trace::lower(EnumNameBody(message_in(request).type)) == type;
}

void reword_answer(trace::Response& response, const vector::HttpFault& fault) {
  for (const control::ErrorCode code : control::EnumValuesErrorCode()) {
    if (wire::error_name(code) == fault.error) response = wire::typed_error(code);
  }
  if (!fault.message) return;
  const control::BodyUnion real = wire::answer_of(response).body;
  const std::string table = fault.message->type == EnumNameBody(real.type) ? wire::to_json(real) : "{}";
  const trace::Content body = fault.message->encode(table);
  const control::BodyUnion given = wire::parse_message(body).body;
  response = {given.AsError() != nullptr ? wire::control_status(given.AsError()->code) : 200,
              {{{"Content-Type", std::string(wire::control_content_type)}}},
              body};
}

void offer_hello_alone(trace::Response& response) {
  control::BodyUnion answer = wire::answer_of(response).body;
  control::WelcomeT* welcome = answer.AsWelcome();
  if (welcome == nullptr || response.status != 200) return;
  std::erase_if(welcome->features, [](const std::string& feature) { return feature != "hello"; });
  std::erase(welcome->transports, "rc");
  response = wire::control_answer(answer);
}

std::set<std::string> fence_outcomes(const trace::Trace& trace, const std::string& step) {
  const judge::Facts facts(trace);
  const judge::Sessions asked(facts.asked);
  std::set<std::string> outcomes;
  for (const judge::View* view : asked.offers) {
    const wire::Token* token = judge::ow1_of(*view);
    if (view->x.step != step || token == nullptr) continue;
    const judge::Control* clean = asked.clean_fence(*token);
    if (clean == nullptr && std::ranges::any_of(asked.controls, [&](auto& control) { return control.names(*token); })) {
      outcomes.insert("fence-unclean");
    }
    // A registration that was revoked never has the same address and rkey again.
    if (clean != nullptr && std::ranges::any_of(asked.offers, [&](const judge::View* later) {
          return later->x.sent > clean->view.x.answered && later->by_rdma() && judge::ow1_of(*later) &&
                 judge::ow1_of(*later)->segments == token->segments;
        })) {
      outcomes.insert("fence-kept");
    }
  }
  return outcomes;
}

}  // namespace objwire::run
