#include "model/client_reads.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace objwire::judge {
namespace {

// The versions that an object of a call may stand for. Nothing if the trace does not show them.
std::optional<std::vector<const Version*>> versions_of(const Model& model, const trace::Call& call,
                                                       const trace::ObjectName& name) {
  std::vector<const Version*> found;
  for (const Version* version : model.history.visible(name.key, call.began, call.ended, name.version_id)) {
    if (version->state == Version::State::unknown) return std::nullopt;
    // Only the suite's own server is known to keep a condition.
    const bool matches =
        name.if_match.empty() || model.facts.trace.judge_server || wire::bare_etag(name.if_match) == version->etag();
    if (version->state == Version::State::known && matches) found.push_back(version);
  }
  return found;
}

}  // namespace

std::vector<const Control*> requests_of(const Model& model, const trace::Call& call) {
  std::vector<const Control*> found = model.asked.during(call);
  std::erase_if(found, [&](auto* c) {
    return !c->view.reading || c->view.reading->is_queue != (call.kind == trace::Call::Kind::open_queue);
  });
  return found;
}

bool is_fenced(const Model& model, const View& request, trace::Stamp when) {
  const Control* fence = ow1_of(request) != nullptr ? model.asked.clean_fence(*ow1_of(request)) : nullptr;
  return fence != nullptr && fence->view.x.answered < when;
}

std::vector<const CallView*> calls_on(const Model& model, const CallView& open, trace::Call::Kind kind) {
  std::vector<const CallView*> found;
  for (const CallView& view : model.facts.calls) {
    if (view.call.kind == kind && view.call.opening && &model.facts.calls.at(*view.call.opening) == &open)
      found.push_back(&view);
  }
  return found;
}

DeliveredReads delivered_reads(const Model& model, const CallView& view) {
  const trace::Call& call = view.call;
  DeliveredReads found;
  if (!call.completed() || call.objects.empty()) return found;
  const trace::Call& naming = call.opening ? model.trace.calls.at(*call.opening) : call;
  std::vector<std::optional<std::vector<const Version*>>> possible;
  for (const trace::ObjectName& name : naming.objects) possible.push_back(versions_of(model, naming, name));
  auto common = possible;  // Those that every read so far agrees with.
  for (std::size_t number = 0; number < std::min(call.reads.size(), call.result->delivered.size()); ++number) {
    const trace::Read& read = call.reads[number];
    const auto wrong = [&](const std::string& but) {
      found.wrong = fmt::format("it reported {} as delivered, but {}", describe(read, number), but);
      return found;
    };
    if (!call.result->delivered[number]) continue;
    if (read.object >= possible.size()) return wrong("there is no such object");
    if (!possible[read.object]) continue;
    const auto& versions = *possible[read.object];
    found.compared = true;
    const Content seen = call.at_return.slice(read.at, read.length);
    const auto differs = [&](const Version* version) {
      return version->content.slice(read.offset, read.length) != seen;
    };
    if (std::ranges::all_of(versions, differs)) {
      const Content right = versions.empty() ? Content() : versions.back()->content.slice(read.offset, read.length);
      return wrong(right.size() < read.length ? "the object has no such bytes"
                                              : "in its destination " + describe_difference(seen, right));
    }
    std::erase_if(*common[read.object], differs);
    found.mixed = common[read.object]->empty();
    if (found.mixed) return wrong("its bytes are of another version than those of an earlier read");
  }
  return found;
}

const CallView* returned_owner(const Model& model, const trace::Probe& probe) {
  const View& request = model.facts.asked.at(probe.exchange);
  if (!request.reading || probe.outside || is_fenced(model, request, probe.at)) return nullptr;
  const auto owner = std::ranges::find_if(model.facts.calls, [&](const CallView& view) {
    return view.call.step == request.x.step && view.call.began < request.x.sent && request.x.sent < view.call.ended;
  });
  return owner == model.facts.calls.end() || owner->call.ended > probe.at ? nullptr : &*owner;
}

std::optional<QueueBufferChange> queue_buffer_change(const Model& model, const CallView& open) {
  const trace::Call& call = open.call;
  if (call.kind != trace::Call::Kind::open_queue || !call.result || !call.at_end) return std::nullopt;
  const auto at = first_difference(*call.at_end, call.before);
  if (!at) return std::nullopt;
  QueueBufferChange change{describe_change(*call.at_end, call.before, *at)};
  const auto is_there = [&](const trace::Read& read) { return wire::overlap(wire::destination(read), {*at, 1}); };
  for (const CallView* view : calls_on(model, open, trace::Call::Kind::read_queue)) {
    if (std::ranges::any_of(view->call.reads, is_there)) change.last_read = view;
  }
  return change;
}

}  // namespace objwire::judge
