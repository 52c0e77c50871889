#include "model/facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "bindings/cuobject/lenient.hpp"
#include "bindings/ow1/reads.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

// The runner puts each case's keys under "RUN/CASE/", which says nothing to a reader.
std::string short_key(std::string_view key) {
  const std::size_t first = key.find('/');
  const std::size_t second = first == std::string_view::npos ? first : key.find('/', first + 1);
  return wire::printable(second == std::string_view::npos ? key : key.substr(second + 1), 40);
}

// Of the requests that could have caused an access, the one that makes it most innocent.
View* owner_of(const Access& access, std::vector<View>& served) {
  View* owner = nullptr;
  std::tuple<bool, bool, bool, bool, trace::Stamp> best;
  for (View& view : served) {
    const auto& window = view.x.window;
    if (!window || window->target != access.target || view.x.sent > access.posted) continue;
    const bool open = access.posted < view.x.answered;
    const auto& ring = view.x.ring;
    const bool same_key = (ring && ring->place.rkey == access.remote.rkey) ||
                          std::ranges::any_of(window->segments, [&](auto& s) { return s.rkey == access.remote.rkey; });
    const trace::Segment start{access.remote.address, 1, access.remote.rkey};
    const bool starts_inside = window->offset_of(start) || (ring && offset_in(*ring, start));
    // A transfer that the client gave up on may go on for a case that has ended.
    if (!open && !same_key) continue;
    // A queue's work goes on after its answer.
    const bool working = open || (ring && view.was_served());
    const std::tuple score{starts_inside, same_key, working, working && view.was_served(), view.x.answered};
    if (owner == nullptr || score > best) {
      owner = &view;
      best = score;
    }
  }
  return owner;
}

std::optional<Reading> reading_of(const trace::Exchange& exchange) {
  const control::BodyUnion request = wire::parse_message(exchange.request.body).body;
  const auto asked = wire::reading_in(request);
  if (!asked) return std::nullopt;
  const control::BodyUnion answer = exchange.response ? wire::answer_of(*exchange.response).body : control::BodyUnion();
  Reading reading{request.AsOpenQueue() != nullptr, asked->session, wire::parse_token(asked->token)};
  if (!reading.token.is_ow1()) reading.token = {TokenKind::ow1_malformed, {}, "it is not an ow1 token"};
  if (const auto* error = answer.AsError()) reading.error = error->code;
  reading.fits = wire::fitting_states(request, answer) != nullptr;
  return reading;
}

CallView view_of(const trace::Call& call, const std::vector<View>& asked) {
  CallView view{call, {}, {}};
  for (const View& request : asked) {
    if (request.s3.key != call.key || request.x.sent < call.began || request.x.sent > call.ended) continue;
    const bool reads = request.x.request.method == "GET" || request.x.request.method == "HEAD";
    if (reads ? !view.is_get() : !view.is_put()) continue;
    view.requests.push_back(&request);
    if (request.s3.is_transfer()) view.transfers.push_back(&request);
  }
  return view;
}

}  // namespace

View::View(const trace::Exchange& exchange)
    : x(exchange),
      s3(wire::classify(x.request)),
      token(wire::token_of(x.request)),
      outcome(wire::outcome_of(x.response)) {
  if (s3.operation == Operation::control && x.request.method == "POST") reading = reading_of(x);
}

std::optional<std::string> View::answered_with(std::string_view header) const {
  return x.response ? x.response->headers.get(header) : std::nullopt;
}

std::uint64_t View::window_size() const { return x.window ? x.window->size() : token.token ? token.token->size() : 0; }

Prohibition View::prohibition() const {
  if (!s3.is_transfer()) return Prohibition::not_a_transfer;
  switch (x.signing) {
    case Signing::token_unsigned: return Prohibition::token_unsigned;
    case Signing::wrong:
    case Signing::unknown_key:
    case Signing::expired: return Prohibition::not_authenticated;
    case Signing::anonymous: return Prohibition::anonymous;
    default: break;
  }
  const bool is_bad = token.kind == TokenKind::malformed || token.kind == TokenKind::unknown_scheme;
  return is_bad && !wire::has_one_meaning(x.request) ? Prohibition::bad_token : Prohibition::none;
}

std::string View::token_text() const { return wire::printable(asked_with(wire::token_header).value_or("missing")); }
std::string View::count_text() const { return wire::printable(answered_with(wire::count_header).value_or("missing")); }

bool View::has_same_token(const View& other) const {
  return asked_with(wire::token_header) == other.asked_with(wire::token_header);
}

bool View::has_reply() const { return answered_with(wire::reply_header).has_value(); }
bool View::has_count() const { return answered_with(wire::count_header).has_value(); }
bool View::has_success_reply() const { return x.response && wire::has_success_reply(*x.response); }
std::optional<unsigned> View::reply() const { return x.response ? wire::reply_of(*x.response) : std::nullopt; }
std::optional<std::uint64_t> View::count() const { return x.response ? wire::count_of(*x.response) : std::nullopt; }
std::optional<std::string> View::inconsistency() const {
  return wire::inconsistency(x.request, window_size(), *x.response);
}
bool View::is_in_doubt() const { return wire::leaves_in_doubt(x.request, window_size(), x.response); }
std::string View::etag() const { return wire::bare_etag(answered_with("etag").value_or("")); }

bool View::races(const View& other) const {
  return this != &other && x.sent < other.x.answered && other.x.sent < x.answered;
}

std::optional<std::string> View::touch() const {
  if (!x.window) return std::nullopt;
  if (!accesses.empty() && x.ring && offset_in(*x.ring, accesses.front()->remote)) return "accessed the ring";
  if (!accesses.empty()) return "posted " + describe(*accesses.front(), *x.window);
  const trace::Window& window = *x.window;
  if (!window.before || !window.at_answer || *window.before == *window.at_answer) return std::nullopt;
  // With a duplicate in flight, the change may be the other request's.
  if (x.disturbed) return std::nullopt;
  return "changed the window: " + describe_difference(*window.at_answer, *window.before);
}

std::optional<std::string> View::action() const {
  if (auto how = touch()) return how;
  if (x.response && wire::has_success_reply(*x.response)) return "answered with " + answer();
  return std::nullopt;
}

std::string View::title() const {
  if (reading) return reading->is_queue ? "OpenQueue" : "ReadBatch";
  return s3.key.empty() ? std::string(name(s3.operation))
                        : fmt::format("{} of \"{}\"", name(s3.operation), short_key(s3.key));
}

std::string View::answer() const {
  if (!x.response) return "no response";
  const auto reply = answered_with(wire::reply_header);
  return fmt::format("status {} and {}", wire::describe_status(*x.response),
                     reply ? "reply " + wire::printable(*reply, 20) : "no reply header");
}

std::string CallView::title() const {
  // In the order of Call::Kind.
  constexpr const char* names[] = {"get",        "put",        "register",   "deregister",
                                   "read_batch", "open_queue", "read_queue", "close_queue"};
  const char* name = names[static_cast<int>(call.kind)];
  return call.key.empty() ? name : fmt::format("{} of \"{}\"", name, short_key(call.key));
}

std::string CallView::report() const {
  if (!call.result) return "nothing";
  const std::string& message = call.result->message;
  return call.result->outcome + (message.empty() ? "" : " (" + wire::printable(message) + ")");
}

Facts::Facts(const trace::Trace& recorded) : trace(recorded) {
  for (const trace::Exchange& exchange : trace.served) served.emplace_back(exchange);
  for (const trace::Exchange& exchange : trace.asked) asked.emplace_back(exchange);
  for (View& view : served) {
    if (view.x.twin) view.twin = &served.at(*view.x.twin);
    if (view.x.audit) view.audit = &served.at(*view.x.audit);
  }
  for (const Access& access : trace.accesses) {
    if (View* owner = access.remote.length > 0 ? owner_of(access, served) : nullptr) owner->accesses.push_back(&access);
  }
  for (const trace::Call& call : trace.calls) calls.push_back(view_of(call, asked));
}

std::optional<std::uint64_t> Facts::first_unmoved(const View& view, std::uint64_t length) const {
  if (!view.x.window || length == 0 || !trace.has_access_log) return std::nullopt;
  std::vector<wire::Span> moved;
  for (const Access& access : trace.accesses) {
    // An operation that overruns the window is another rule's business.
    const auto offset = view.x.window->offset_of({access.remote.address, 1, access.remote.rkey});
    const bool failed = access.status.has_value() && !access.succeeded();
    if (offset && !failed && access.write == view.s3.is_get() && access.posted > view.x.sent) {
      moved.push_back({*offset, access.remote.length});
    }
  }
  std::ranges::sort(moved, {}, &wire::Span::offset);
  std::uint64_t reached = 0;
  for (const wire::Span& span : moved) {
    if (span.offset <= reached) reached = std::max(reached, span.end());
  }
  return reached < length ? std::optional(reached) : std::nullopt;
}

const CallView* Facts::call_of(const View& view) const {
  for (const CallView& call : calls) {
    if (std::ranges::find(call.requests, &view) != call.requests.end()) return &call;
  }
  return nullptr;
}

std::optional<std::uint64_t> offset_in(const trace::Ring& ring, const trace::Segment& run) {
  return trace::Window{{ring.place}}.offset_of(run);
}

std::optional<bool> carried(const Access& access, const trace::Window& window, const Content& payload) {
  const auto offset = window.offset_of(access.remote);
  if (!offset || !access.digest || access.moved == 0) return std::nullopt;
  return fnv1a(payload.slice(*offset, access.moved)) == *access.digest;
}

std::string describe(const Access& access, const trace::Window& window) {
  const auto inside = window.offset_of({access.remote.address, 1, access.remote.rkey});
  const trace::Segment first = window.segments.empty() ? trace::Segment{} : window.segments.front();
  return fmt::format("a {} of {} bytes at window offset {}{}", access.write ? "WRITE" : "READ", access.remote.length,
                     static_cast<std::int64_t>(inside.value_or(access.remote.address - first.address)),
                     inside || access.remote.rkey == first.rkey ? "" : " under another rkey");
}

}  // namespace objwire::judge
