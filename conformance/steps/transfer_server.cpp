// A get, put or request that the runner sends to a server.
#include <algorithm>

#include "bindings/cuobject/reply.hpp"
#include "bindings/dialects.hpp"
#include "bindings/ow1/control.hpp"
#include "steps/server_case.hpp"
#include "steps/transfer.hpp"
#include "wire/digest.hpp"

namespace objwire::run {
namespace {

using trace::Content;
using Flaw = vector::WindowSpec::Flaw;

constexpr std::uint64_t largest_twin = 64 << 20;

void add_checksum(trace::Request& request, const TransferStep& step, const Content& payload) {
  if (step.object.checksum.empty()) return;
  Content summed = payload;
  if (step.wrong_checksum) summed.append(Content("x"));
  request.headers.set(wire::find_checksum(step.object.checksum)->header, wire::checksum(step.object.checksum, summed));
}

OfferedWindow& offer_window(ServerCase& runner, const TransferStep& step, PendingRequest& pending,
                            trace::Exchange& exchange, const Content& payload) {
  const vector::WindowSpec& spec = step.window;
  const bool put = step.is_put();
  const std::uint64_t length =
      put ? payload.size() : runner.selected_size(pending.key, wire::parse_range(step.range_header), step.part);
  const std::uint64_t fitted = std::max<std::int64_t>(0, static_cast<std::int64_t>(length) + spec.slack);
  const std::uint64_t size = put         ? length
                             : spec.size ? *spec.size + runner.test_case().past(vector::Limit::window)
                                         : fitted;
  OfferedWindow& window = runner.window_for(step.label, spec, put, size, length);
  const Content before = put ? payload : runner.fresh_poison(window.buffer.watched());
  window.buffer.fill(before);

  const std::vector<trace::Segment> segments = window.split(spec.segments, runner.device_for(spec));
  const TokenOptions options{.window = spec,
                             .token = step.token,
                             .for_put = put,
                             .dedicated_connection = step.faults.nic.has_value(),
                             .instance = step.object.headers.get(wire::instance_header)};
  exchange.window = {.segments = segments,
                     .target = runner.channel_for(spec).offer(exchange.request, segments, options),
                     .usable = spec.flaw == Flaw::none && !runner.lab().devices.empty(),
                     .other_family = spec.ipv6,
                     .other_device = spec.device != 0,
                     .unreachable = spec.flaw == Flaw::unreachable,
                     .before = before};
  exchange.disturbed = step.faults.break_transfer();
  if (step.faults.nic) runner.arm(pending, *exchange.window, length);
  return window;
}

// Offers a second window in each other dialect, after the request has been signed. A server may refuse such a request.
void add_decoy(ServerCase& runner, const TransferStep& step, trace::Exchange& exchange) {
  const std::uint64_t size = exchange.window->size();
  const OfferedWindow& window = runner.make_window({}, step.is_put(), size, size);
  window.buffer.fill(runner.fresh_poison(window.buffer.watched()));
  trace::Request model{exchange.request.method, exchange.request.target};
  runner.channel_for({}).offer(model, {window.segment}, {.window = step.window, .token = step.token});
  for (const auto& binding : wire::bindings_with_own_header()) {
    for (const auto& [name, value] : binding->write_request(model).headers.fields) {
      if (!exchange.request.headers.has(name)) exchange.request.headers.add(name, value);
    }
  }
  exchange.decoy = window.segment;
  exchange.disturbed = true;
}

void name_outcomes(const TransferStep& step, PendingRequest& pending, const std::optional<trace::Response>& response) {
  const wire::Outcome outcome = wire::outcome_of(response);
  const bool ordinary =
      outcome == wire::Outcome::ignored && (step.plain || pending.kind == PendingRequest::Kind::other_s3);
  pending.outcomes.emplace(ordinary ? "ok" : name(outcome));
  if (const auto code = response ? wire::typed_error_of(*response) : std::nullopt)
    pending.outcomes.insert(wire::error_name(*code));
}

// Reads the object back, and sends the same request without a token, where the judge will want to compare.
void follow_up(ServerCase& runner, const TransferStep& step, const PendingRequest& pending, std::size_t index,
               const Content& payload) {
  const trace::Exchange exchange = runner.upstream().recorded(index);
  const std::string& method = exchange.request.method;
  const bool reads = method == "GET" || method == "HEAD";
  const bool changes_object = !reads && step.part == 0 && !step.only_manages_upload();
  // One 500 may be bad luck. A second shows that the upload is damaged.
  if (step.completes_upload() && step.plain && exchange.response->status == 500)
    runner.upstream().exchange(runner.upstream().completion(pending.key), step.label);
  std::optional<std::size_t> audit;
  if (changes_object && !step.missing_bucket && (!step.plain || step.completes_upload()))
    audit = runner.upstream().audit(pending.key);

  std::optional<std::size_t> twin = exchange.twin;
  // A twin would sign the headers of a decoy.
  if (exchange.window && !twin && !exchange.decoy) {
    const wire::TokenKind kind = wire::token_of(exchange.request).kind;
    // A request that moves no payload has to succeed whatever its token holds.
    const bool is_transfer = step.kind() != PendingRequest::Kind::other_s3;
    const bool has_bad_token =
        !exchange.window->usable || kind == wire::TokenKind::malformed || wire::typed_error_of(*exchange.response);
    const bool spoiled =
        exchange.disturbed || (is_transfer && has_bad_token) || step.token.signing == trace::Signing::token_unsigned;
    const bool turned_away = !exchange.response->ok() && (!is_transfer || exchange.response->status != 501);
    const bool wanted =
        reads ? turned_away || exchange.window->before->size() <= largest_twin : turned_away && !spoiled;
    if (wanted && exchange.response->status != 503) twin = runner.upstream().twin(exchange, payload);
  }
  runner.recorder().with([&](trace::Trace& trace) {
    trace.served[index].audit = audit;
    trace.served[index].twin = twin;
  });
}

void resend_transfer(ServerCase& runner, const TransferStep& step, PendingRequest& pending) {
  const std::size_t index = runner.resend(pending, step.token.resend, step.keep_alive);
  const trace::Exchange exchange = runner.upstream().recorded(index);
  name_outcomes(step, pending, exchange.response);
  if (exchange.response) follow_up(runner, step, pending, index, *exchange.window->before);
}

void send_transfer(ServerCase& runner, const TransferStep& step, PendingRequest& pending) {
  const bool put = step.is_put();
  const Content payload = put ? runner.fresh_payload(runner.size_of(step.object.size)) : Content();
  trace::Exchange exchange{
      .step = step.label, .request = step.http_request(runner, pending.key), .signing = step.token.signing};
  trace::Request& request = exchange.request;
  if (step.other_node) {
    const std::vector<io::Address>& nodes = runner.lab().other_nodes;
    request.headers.set("Host", nodes.at(runner.next_tag() % nodes.size()).authority());
  }
  if (put) {
    add_checksum(request, step, payload);
    request.body = step.plain ? payload : runner.fresh_payload(step.body.value_or(0));
    if (!request.headers.has("transfer-encoding"))
      request.headers.set("Content-Length", std::to_string(request.body.size()));
    runner.note_size(pending.key,
                     step.part == 0 ? payload.size() : runner.selected_size(pending.key, {}, 0) + payload.size());
  }
  if (step.twin) {
    // The same request with other bytes, so that what the token PUT stores can be told from it.
    trace::Exchange model = exchange;
    const Content other = runner.fresh_payload(payload.size());
    add_checksum(model.request, step, other);
    exchange.twin = runner.upstream().twin(model, other);
    const std::size_t audit = runner.upstream().audit(pending.key);
    runner.recorder().with([&](trace::Trace& trace) { trace.served[*exchange.twin].audit = audit; });
  }
  OfferedWindow* window = step.plain ? nullptr : &offer_window(runner, step, pending, exchange, payload);
  if (step.empty_hash) request.headers.set(wire::payload_hash_header, std::string(wire::empty_hash));
  runner.upstream().sign(request, {step.token.signing, step.second_credential, step.presigned});
  if (step.decoy && window != nullptr) add_decoy(runner, step, exchange);
  if (step.upper_case_headers) {
    for (auto& [name, value] : request.headers.fields) name = trace::upper(name);
  }
  const std::size_t index = runner.upstream().open(exchange);
  const auto response = runner.transmit(pending, index, window, step.keep_alive);

  name_outcomes(step, pending, response);
  if (response) follow_up(runner, step, pending, index, payload);
}

}  // namespace

void TransferStep::send(ServerCase& runner, PendingRequest& pending) const {
  if (!token.resend.empty()) return resend_transfer(runner, *this, pending);
  send_transfer(runner, *this, pending);
}

}  // namespace objwire::run
