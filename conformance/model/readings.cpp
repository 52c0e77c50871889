#include "model/readings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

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

void expect_no_access(const Model& model, ReadingAudit& audit, Aspect aspect, const View& view,
                      std::string_view because) {
  if (view.x.window && model.has(Evidence::memory)) audit.compare(aspect);
  if (const auto how = touch(view))
    audit.note(aspect, fmt::format("{}, yet the server {}", because, *how),
               view.accesses.empty() ? nullptr : view.accesses.front());
}

// How many other queues of the session were surely open throughout the request, and how many may have been.
std::pair<std::size_t, std::size_t> queues_beside(const Model& model, const View& view) {
  std::size_t surely = 0;
  std::size_t maybe = 0;
  const bool calm = model.facts.trace.has_access_log && std::ranges::none_of(model.served.controls, [](auto& c) {
                      return c.request.body.AsFence() || c.request.body.AsDisconnect();
                    });
  for (const View* other : model.served.offers) {
    if (other == &view || !other->reading || !other->reading->is_queue || other->reading->error ||
        other->reading->session != view.reading->session || other->x.sent > view.x.answered) {
      continue;
    }
    const Control* close = model.served.closing(*other);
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

bool may_be_over_limit(const Model& model, const Control& control, const control::LimitsT& limits) {
  const auto* batch = control.request.body.AsReadBatch();
  if (batch == nullptr) return queues_beside(model, control.view).second >= limits.max_queues;
  std::uint64_t total = 0;
  for (const control::Read& read : batch->reads) total += read.length();
  return total > limits.max_transfer_bytes;
}

// Whether the table of admission has a row for this Error, where every step has passed.
bool has_cause(const Model& model, const Control& control, ErrorCode code, const control::LimitsT* limits) {
  const bool over_dc = ow1_of(control.view)->dc.has_value();
  switch (code) {
    case ErrorCode::over_limit: return limits == nullptr || may_be_over_limit(model, control, *limits);
    case ErrorCode::unreachable: return over_dc;
    case ErrorCode::connection_lost: return !over_dc;
    case ErrorCode::busy:
    case ErrorCode::fenced:
    case ErrorCode::other: return true;
    default: return false;
  }
}

// Returns whether the request may have got as far as its window.
bool audit_answer(const Model& model, const Control& control, ReadingAudit& audit) {
  const View& view = control.view;
  if (view.x.response) audit.compare(Aspect::answer);
  const auto code = control.error();
  const auto wrong = [&](std::string_view why) {
    audit.note(Aspect::answer, fmt::format("{}, and the server answered with {}", why, control.answer_in_words()));
  };
  const bool busy = view.status() == 503 && code.value_or(ErrorCode::busy) == ErrorCode::busy;
  if (code && view.status() != wire::control_status(*code))
    wrong(fmt::format("that code goes with status {}", wire::control_status(*code)));

  const Admission admission = admission_of(model.facts, model.served, view);
  // The session is checked before the token, and may end at any time.
  const bool possible = admission.code_is_possible || code == ErrorCode::unknown_session;
  if (admission.due) {
    expect_no_access(model, audit, Aspect::no_access_if_refused, view,
                     fmt::format("the token must be rejected ({})", admission.because));
    if (view.x.response && !possible && !busy)
      wrong(fmt::format("the token requires {} ({})", EnumNameErrorCode(*admission.due), admission.because));
    return false;
  }

  const Control* opening = model.served.opening(view.reading->session);
  const control::LimitsT* limits = opening != nullptr ? opening->welcome()->limits.get() : nullptr;
  if (code && !possible && !has_cause(model, control, *code, limits)) {
    wrong("the request passes every step of admission");
  } else if (!code && view.x.response && !busy && !view.reading->fits) {
    wrong(
        "it needs an answer with one state for each object, and a status for each read or no longer a lifetime than "
        "was asked for");
  } else if (view.reading->is_queue && view.reading->fits && limits != nullptr &&
             queues_beside(model, view).first >= limits->max_queues) {
    wrong(fmt::format("the session already had its {} queues open", limits->max_queues));
  }
  if (!code || code == ErrorCode::connection_lost || code == ErrorCode::fenced || code == ErrorCode::other) return true;
  expect_no_access(model, audit, Aspect::no_access_if_refused, view,
                   "the server rejected it with " + control.answer_in_words());
  return false;
}

// The plain GET of an object, if nothing can have made it differ from the server's own look-up.
const View* settled_look_up(const Model& model, const View& view, std::size_t index, const std::string& key) {
  if (index >= view.x.look_ups.size()) return nullptr;
  const View& get = model.facts.served.at(view.x.look_ups[index]);
  const bool restarted = std::ranges::any_of(model.facts.trace.restarts,
                                             [&](trace::Stamp at) { return view.x.sent < at && at < get.x.answered; });
  const bool passing = !get.x.response || wire::is_passing_status(get.status());
  return passing || restarted || model.history.contended(key, view.x.sent, get.x.answered) ? nullptr : &get;
}

// Returns the bytes of a readable object, where the trace shows them.
std::optional<Content> audit_object(const Model& model, ReadingAudit& audit, const View& view, std::size_t index,
                                    const control::ObjectT& name, const control::ObjectStateT& state) {
  const auto mismatch = [&](Aspect aspect, const std::string& though) {
    audit.note(aspect, fmt::format("object {} has the status {}, size {} and etag '{}', {}", index, state.status,
                                   state.size, wire::printable(state.etag), though));
    return std::nullopt;
  };
  const bool readable = state.status == 200;
  if (!readable && (state.size != 0 || !state.etag.empty()))
    return mismatch(Aspect::object_state, "though only a readable one has those");
  if (name.bucket.find('/') != std::string::npos) {
    if (state.status == 400 || state.status == 404) return std::nullopt;
    return mismatch(readable ? Aspect::object_readable : Aspect::object_state, "though no path could name its bucket");
  }
  if (const View* get = settled_look_up(model, view, index, name.key)) {
    audit.compare(Aspect::object_state);
    if (!get->ok()) audit.compare(Aspect::object_readable);
    const std::string contrast = "and GetObject gets " + wire::describe_status(*get->x.response);
    if (readable && !get->ok()) return mismatch(Aspect::object_readable, contrast);
    if (!readable && state.status != get->status() && !wire::is_passing_status(state.status))
      return mismatch(Aspect::object_state, contrast);
    if (!readable) return std::nullopt;
    const Content& body = get->x.response->body;
    const std::string etag = get->answered_with("etag").value_or("");
    if (state.size == body.size() && state.etag == etag) return body;
    return mismatch(Aspect::object_state,
                    fmt::format("and GetObject gives {} bytes and '{}'", body.size(), wire::printable(etag)));
  }
  if (!readable) return std::nullopt;
  for (const Version* version : model.history.visible(name.key, view.x.sent, view.x.answered, name.version_id)) {
    if (version->state != Version::State::known || version->etag().empty() ||
        version->etag() != wire::bare_etag(state.etag))
      continue;
    if (version->content.size() == state.size) return version->content;
    return mismatch(Aspect::object_state,
                    fmt::format("and the version with that ETag has {} bytes", version->content.size()));
  }
  return std::nullopt;
}

void audit_reading(const Model& model, const Control& control, ReadingAudit& audit) {
  const View& view = control.view;
  audit.is_queue = view.x.ring || (view.reading && view.reading->is_queue);
  const auto refused = [&](std::string_view because) {
    expect_no_access(model, audit, Aspect::no_access_if_refused, view, because);
  };
  if (!control.is_authentic())
    return expect_no_access(model, audit, Aspect::no_access_unless_signed, view, "it is not signed correctly");
  if (!view.reading) return refused("the message is malformed");
  const Control* opening = model.served.opening(view.reading->session);
  const bool offered = opening == nullptr || wire::offers_feature(*opening->welcome(), control.feature());
  if (!offered || session_is_closed(model.facts, model.served, view, view.reading->session))
    return refused("its session is not open, or lacks the feature");
  if (!audit_answer(model, control, audit)) return;

  std::optional<Catalogue> catalogue;
  if (const wire::States* states = wire::fitting_states(control.request.body, control.answer.body)) {
    catalogue.emplace(wire::reading_in(control.request.body)->objects, wire::sizes_of(*states));
    for (std::size_t index = 0; index < states->size(); ++index)
      catalogue->contents.push_back(
          audit_object(model, audit, view, index, *catalogue->names[index], *(*states)[index]));
  }
  if (view.x.window)
    (audit.is_queue ? audit_queue : audit_batch)(model, control, catalogue ? &*catalogue : nullptr, audit);
}

}  // namespace

std::map<const View*, ReadingAudit> audit_readings(const Model& model) {
  std::map<const View*, ReadingAudit> audits;
  for (const Control& control : model.served.controls) {
    if (control.view.reading || control.view.x.window) audit_reading(model, control, audits[&control.view]);
  }
  return audits;
}

}  // namespace objwire::judge
