#include "run/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "run/events.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

using Kind = Moment::Kind;

constexpr std::size_t most_in_timeline = 200;
constexpr std::size_t most_in_excerpt = 10;

// Marks the events that the finding rests on. Its background is what happened to the same object from the start of
// the call or request at fault.
void mark_events(std::vector<Event>& events, const trace::Trace& trace, const judge::Finding& finding) {
  const auto subject = finding.at == 0 ? events.end() : std::ranges::find(events, finding.at, &Event::owner);
  const std::string key = subject == events.end() ? "" : subject->key;
  trace::Stamp start = finding.at;
  for (const trace::Call& call : trace.calls) {
    if (call.key == key && call.began <= finding.at && finding.at < call.ended) start = call.began;
  }
  for (Event& event : events) {
    const bool of_subject = finding.at != 0 && event.owner == finding.at;
    const bool named = std::ranges::count(finding.events, event.at) > 0 && (event.at != trace::never || of_subject);
    const bool decides = finding.events.empty() ? of_subject : named || (of_subject && event.at == finding.at);
    const bool same_object = key.empty() || event.key.empty() || event.key == key;
    if (decides) event.moment.decides.insert(finding.rule);
    if (decides || (same_object && event.at >= start && !event.detail)) event.moment.concerns.insert(finding.rule);
  }
}

// How far each moment is from the nearest deciding one, or from either end if there is none.
std::vector<std::size_t> distances_in(const std::vector<Moment>& moments) {
  const std::size_t count = moments.size();
  std::vector<std::size_t> distances;
  for (const Moment& moment : moments) distances.push_back(moment.decides.empty() ? count : 0);
  if (std::ranges::count(distances, 0U) == 0) distances.front() = distances.back() = 1;
  for (std::size_t at = 1; at < count; ++at) distances[at] = std::min(distances[at], distances[at - 1] + 1);
  for (std::size_t at = count - 1; at > 0; --at) distances[at - 1] = std::min(distances[at - 1], distances[at] + 1);
  return distances;
}

// Keeps every deciding moment, and the nearest others up to `most` in all. Gaps stand for the rest.
std::vector<Moment> shortened(std::vector<Moment> moments, std::size_t most) {
  if (moments.size() <= most + 1) return moments;
  const std::vector<std::size_t> distances = distances_in(moments);
  std::vector<std::size_t> nearest(moments.size());
  std::iota(nearest.begin(), nearest.end(), 0);
  std::ranges::stable_sort(nearest, {}, [&](std::size_t at) { return distances[at]; });
  const std::set<std::size_t> kept(nearest.begin(), nearest.begin() + static_cast<std::ptrdiff_t>(most));

  std::vector<Moment> shown;
  for (std::size_t at = 0; at < moments.size(); ++at) {
    Moment& moment = moments[at];
    if (moment.kind != Kind::gap && (distances[at] == 0 || kept.contains(at))) {
      shown.push_back(std::move(moment));
      continue;
    }
    if (shown.empty() || shown.back().kind != Kind::gap) shown.push_back({Kind::gap});
    Moment& gap = shown.back();
    gap.concerns.merge(moment.concerns);
    gap.left_out += std::max<std::size_t>(moment.left_out, 1);
    gap.text = fmt::format("{} other event{}", gap.left_out, gap.left_out == 1 ? "" : "s");
  }
  return shown;
}

std::string parties_of(const Moment& moment) {
  switch (moment.kind) {
    case Kind::request: return fmt::format("{:<6} -> {:<6}  ", moment.from, moment.to);
    case Kind::response: return fmt::format("{:<6} <- {:<6}  ", moment.to, moment.from);
    case Kind::transfer: return fmt::format("{:<18}", "memory");
    case Kind::remark: return fmt::format("{:<18}", moment.from);
    case Kind::gap: break;
  }
  return "... ";
}

}  // namespace

std::vector<Moment> timeline(const trace::Trace& trace, const std::vector<judge::Finding>& findings) {
  std::vector<Event> events = events_in(trace);
  for (const judge::Finding& finding : findings) mark_events(events, trace, finding);
  std::vector<Moment> moments;
  for (Event& event : events) {
    if (!event.detail || !event.moment.decides.empty()) moments.push_back(std::move(event.moment));
  }
  return shortened(std::move(moments), most_in_timeline);
}

std::vector<Moment> excerpt(const std::vector<Moment>& timeline, const judge::Rule& rule) {
  // A finding that was made after the case, such as a crash, has marked nothing.
  const bool marked = std::ranges::any_of(timeline, [&](const Moment& one) { return one.concerns.contains(&rule); });
  std::vector<Moment> moments;
  for (Moment moment : timeline) {
    if (marked && !moment.concerns.contains(&rule)) continue;
    std::erase_if(moment.decides, [&](const judge::Rule* other) { return other != &rule; });
    // A call's result is explained by the responses that it got, so their header fields stay.
    if (moment.decides.empty() && moment.kind == Kind::request)
      moment.text = moment.text.substr(0, moment.text.find('\n'));
    moments.push_back(std::move(moment));
  }
  return shortened(std::move(moments), most_in_excerpt);
}

std::vector<std::string> lines_of(const std::vector<Moment>& timeline) {
  std::vector<std::string> lines;
  for (const Moment& moment : timeline) {
    std::string margin = (moment.decides.empty() ? "  " : "> ") + parties_of(moment);
    for (const std::string_view line : wire::split(moment.text, '\n')) {
      lines.push_back(margin + std::string(line));
      margin.assign(margin.size(), ' ');
    }
  }
  return lines;
}

}  // namespace objwire::run
