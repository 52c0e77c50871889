// A server's answers to ReadBatch, OpenQueue and CloseQueue: admission, and the states of the objects.
#include <fmt/format.h>

#include <algorithm>

#include "judge/reads.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

struct Rules {
  std::string_view access;
  std::string_view answer;
  std::string_view authority;
  std::string_view state;
};
constexpr Rules batch_rules{"BAT-1", "BAT-2", "BAT-3", "BAT-4"};
constexpr Rules queue_rules{"QUE-1", "QUE-2", "QUE-3", "QUE-2"};

const Rules& rules_for(const View& view) {
  return view.x.ring || (view.reading && view.reading->is_queue) ? queue_rules : batch_rules;
}

// Without a log, the ring itself shows what a queue that should not exist has done.
std::optional<std::string> touch(const View& view) {
  if (auto how = view.touch()) return how;
  if (!view.x.window) return std::nullopt;
  const trace::Window& window = *view.x.window;
  if (!view.x.ring || !view.x.ring->own) return std::nullopt;
  const trace::Ring& ring = *view.x.ring;
  if (ring.end != 0 || ring.damage ||
      std::ranges::any_of(ring.entries, [](auto& entry) { return entry.completion != 0; }))
    return "wrote to the ring";
  if (window.at_end && *window.at_end != *window.before)
    return "changed the window: " + describe_difference(*window.at_end, *window.before);
  return std::nullopt;
}

void forbid_access(Court& court, std::string_view rule, const View& view, std::string_view because) {
  if (const auto how = touch(view)) court.breach(rule, view, fmt::format("{}, yet the server {}", because, *how));
}

// How many other queues of the session were surely open throughout the request, and how many may have been.
std::pair<std::size_t, std::size_t> queues_beside(const Court& court, const View& view) {
  std::size_t surely = 0;
  std::size_t maybe = 0;
  const bool calm = court.facts.trace.has_access_log && std::ranges::none_of(court.served.controls, [](auto& c) {
                      return c.request.body.AsFence() || c.request.body.AsDisconnect();
                    });
  for (const View* other : court.served.offers) {
    if (other == &view || !other->reading || !other->reading->is_queue || other->reading->error ||
        other->reading->session != view.reading->session || other->x.sent > view.x.answered) {
      continue;
    }
    const Control* close = court.served.closing(*other);
    if (close != nullptr && close->view.x.answered < view.x.sent) continue;
    ++maybe;
    const auto& ring = other->x.ring;
    // It was polled afterwards, and so had not ended.
    const auto polled = [&](const Access* access) { return !access->write && access->posted > view.x.answered; };
    if (calm && ring && ring->own && other->x.answered < view.x.sent && close != nullptr &&
        view.x.answered < close->view.x.sent && std::ranges::any_of(other->accesses, polled)) {
      ++surely;
    }
  }
  return {surely, maybe};
}

bool may_be_over_limit(const Court& court, const Control& control, const control::LimitsT& limits) {
  const auto* batch = control.request.body.AsReadBatch();
  if (batch == nullptr) return queues_beside(court, control.view).second >= limits.max_queues;
  std::uint64_t total = 0;
  for (const control::Read& read : batch->reads) total += read.length();
  return total > limits.max_transfer_bytes;
}

// Whether the table of admission has a row for this Error, where every step has passed.
bool has_cause(const Court& court, const Control& control, ErrorCode code, const control::LimitsT* limits) {
  const bool over_dc = ow1_of(control.view)->dc.has_value();
  switch (code) {
    case ErrorCode::over_limit: return limits == nullptr || may_be_over_limit(court, control, *limits);
    case ErrorCode::unreachable: return over_dc;
    case ErrorCode::connection_lost: return !over_dc;
    case ErrorCode::busy:
    case ErrorCode::fenced:
    case ErrorCode::other: return true;
    default: return false;
  }
}

// Returns whether the request may have got as far as its window.
bool check_answer(Court& court, const Control& control) {
  const View& view = control.view;
  const Rules& rules = rules_for(view);
  const auto code = control.error();
  const auto wrong = [&](std::string_view why) {
    court.breach(rules.answer, view,
                 fmt::format("{}, and the server answered with {}", why, control.answer_in_words()));
  };
  const bool busy = view.status() == 503 && code.value_or(ErrorCode::busy) == ErrorCode::busy;
  if (code && view.status() != wire::control_status(*code))
    wrong(fmt::format("that code goes with status {}", wire::control_status(*code)));

  const Admission admission = admission_of(court.facts, court.served, view);
  // The session is checked before the token, and may end at any time.
  const bool possible = admission.code_is_possible || code == ErrorCode::unknown_session;
  if (admission.due) {
    forbid_access(court, rules.access, view, fmt::format("the token must be refused ({})", admission.because));
    if (view.x.response && !possible && !busy)
      wrong(fmt::format("the token calls for {} ({})", EnumNameErrorCode(*admission.due), admission.because));
    return false;
  }

  const Control* opening = court.served.opening(view.reading->session);
  const control::LimitsT* limits = opening != nullptr ? opening->welcome()->limits.get() : nullptr;
  if (code && !possible && !has_cause(court, control, *code, limits)) {
    wrong("the request passes every step of admission");
  } else if (!code && view.x.response && !busy && !view.reading->fits) {
    wrong(
        "it needs an answer with one state for each object, and a status for each read or no longer a lifetime than "
        "was asked for");
  } else if (view.reading->is_queue && view.reading->fits && limits != nullptr &&
             queues_beside(court, view).first >= limits->max_queues) {
    wrong(fmt::format("the session already had its {} queues open", limits->max_queues));
  }
  if (!code || code == ErrorCode::connection_lost || code == ErrorCode::fenced || code == ErrorCode::other) return true;
  forbid_access(court, rules.access, view, "the server refused it with " + control.answer_in_words());
  return false;
}

// The plain GET of an object, if nothing can have made it differ from the server's own look-up.
const View* settled_look_up(const Court& court, const View& view, std::size_t index, const std::string& key) {
  if (index >= view.x.look_ups.size()) return nullptr;
  const View& get = court.facts.served.at(view.x.look_ups[index]);
  const bool restarted = std::ranges::any_of(court.facts.trace.restarts,
                                             [&](trace::Stamp at) { return view.x.sent < at && at < get.x.answered; });
  const bool passing = !get.x.response || wire::is_passing_status(get.status());
  return passing || restarted || court.history.contended(key, view.x.sent, get.x.answered) ? nullptr : &get;
}

// Returns the bytes of a readable object, where the trace shows them.
std::optional<Content> check_object(Court& court, const View& view, std::size_t index, const control::ObjectT& name,
                                    const control::ObjectStateT& state) {
  const Rules& rules = rules_for(view);
  const auto breach = [&](std::string_view rule, const std::string& though) {
    court.breach(rule, view,
                 fmt::format("object {} has the status {}, size {} and etag '{}', {}", index, state.status, state.size,
                             wire::printable(state.etag), though));
    return std::nullopt;
  };
  const bool readable = state.status == 200;
  if (!readable && (state.size != 0 || !state.etag.empty()))
    return breach(rules.state, "though only a readable one has those");
  if (name.bucket.find('/') != std::string::npos) {
    if (state.status == 400 || state.status == 404) return std::nullopt;
    return breach(readable ? rules.authority : rules.state, "though no path could name its bucket");
  }
  if (const View* get = settled_look_up(court, view, index, name.key)) {
    const std::string contrast = "and GetObject gets " + wire::describe_status(*get->x.response);
    if (readable && !get->ok()) return breach(rules.authority, contrast);
    if (!readable && state.status != get->status() && !wire::is_passing_status(state.status))
      return breach(rules.state, contrast);
    if (!readable) return std::nullopt;
    const Content& body = get->x.response->body;
    const std::string etag = get->answered_with("etag").value_or("");
    if (state.size == body.size() && state.etag == etag) return body;
    return breach(rules.state,
                  fmt::format("and GetObject gives {} bytes and '{}'", body.size(), wire::printable(etag)));
  }
  if (!readable) return std::nullopt;
  for (const Version* version : court.history.visible(name.key, view.x.sent, view.x.answered, name.version_id)) {
    if (version->state != Version::State::known || version->etag().empty() ||
        version->etag() != wire::bare_etag(state.etag))
      continue;
    if (version->content.size() == state.size) return version->content;
    return breach(rules.state, fmt::format("and the version with that ETag has {} bytes", version->content.size()));
  }
  return std::nullopt;
}

void check_reading(Court& court, const Control& control) {
  const View& view = control.view;
  const Rules& rules = rules_for(view);
  if (!control.is_authentic()) return forbid_access(court, "CTL-1", view, "it is not signed rightly");
  if (!view.reading) return forbid_access(court, rules.access, view, "the message is malformed");
  const Control* opening = court.served.opening(view.reading->session);
  const bool offered = opening == nullptr || wire::offers_feature(*opening->welcome(), control.feature());
  if (!offered || session_is_closed(court.facts, court.served, view, view.reading->session))
    return forbid_access(court, rules.access, view, "its session is not open, or lacks the feature");
  if (!check_answer(court, control)) return;

  std::optional<Catalogue> catalogue;
  if (const wire::States* states = wire::fitting_states(control.request.body, control.answer.body)) {
    catalogue.emplace(wire::reading_in(control.request.body)->objects, wire::sizes_of(*states));
    for (std::size_t index = 0; index < states->size(); ++index)
      catalogue->contents.push_back(check_object(court, view, index, *catalogue->names[index], *(*states)[index]));
  }
  if (!view.x.window) return;
  if (std::ranges::any_of(view.accesses, &Access::from_exposed_memory))
    court.breach("SEC-1", view, "the server's own buffer permits remote access");
  (view.reading->is_queue ? check_queue : check_batch)(court, control, catalogue ? &*catalogue : nullptr);
}

void check_close(Court& court, const Control& close) {
  const View& view = close.view;
  if (view.x.problem) return court.breach("QUE-2", view, "CloseQueue: " + *view.x.problem);
  // The errors of any control request are judged with the others.
  const bool excused = close.error() == ErrorCode::unknown_session || view.status() == 503;
  const Control* opening = court.served.opening(close.session());
  const bool offered = opening != nullptr && wire::offers_feature(*opening->welcome(), "queue");
  if (offered && view.x.response && !excused && close.answer.body.AsQueueClosed() == nullptr)
    court.breach("QUE-2", view, "CloseQueue is valid, and the server answered with " + close.answer_in_words());
}

}  // namespace

void check_readings(Court& court, const Sessions& served) {
  for (const Control& control : served.controls) {
    if (control.view.reading || control.view.x.window) check_reading(court, control);
    if (control.request.body.AsCloseQueue() != nullptr && control.is_authentic()) check_close(court, control);
  }
}

}  // namespace objwire::judge
