#include <fmt/core.h>

#include <algorithm>

#include "model/sessions.hpp"
#include "run/result.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

using Kind = Moment::Kind;
using Lines = std::multimap<trace::Stamp, Moment>;

constexpr std::size_t most_lines = 14;
constexpr std::size_t most_accesses = 3;

Moment remark(const char* party, std::string text) { return {Kind::remark, party, "", std::move(text)}; }

void add_control(Lines& lines, const judge::View& view, const char* from, const char* to) {
  const judge::Control control(view);
  const bool valid = control.request.kind == wire::MessageKind::valid;
  lines.emplace(view.x.sent,
                Moment{Kind::request, from, to, valid ? EnumNameBody(control.request.body.type) : "control message"});
  if (view.x.response) lines.emplace(view.x.answered, Moment{Kind::response, to, from, control.answer_in_words()});
}

void add_exchange(Lines& lines, const judge::View& view, const char* from, const char* to) {
  if (view.s3.operation == wire::Operation::control) return add_control(lines, view, from, to);
  std::string request = view.title();
  if (const auto range = view.asked_with("range")) request += ", " + wire::printable(*range, 50);
  request += view.has_token() ? fmt::format(", window of {} bytes", view.window_size()) : ", no token";
  if (!view.x.request.body.empty()) request += fmt::format(", body of {} bytes", view.x.request.body.size());
  lines.emplace(view.x.sent, Moment{Kind::request, from, to, request});
  if (!view.x.response) return;
  std::string response = view.has_token() ? view.answer() : "status " + wire::describe_status(*view.x.response);
  if (const auto count = view.answered_with(wire::count_header)) response += ", count " + wire::printable(*count, 24);
  if (view.ok() && view.s3.is_get() && !view.by_rdma())
    response += fmt::format(", body of {} bytes", view.x.response->body.size());
  lines.emplace(view.x.answered, Moment{Kind::response, to, from, response});
}

void add_memory(Lines& lines, const judge::View& view) {
  if (!view.x.window) return;
  const trace::Window& window = *view.x.window;
  // A queue's operations are too many to choose from, and its findings name the one at fault.
  if (view.x.ring) return;
  const auto ordinary = [&](const trace::Access* access) {
    return access->succeeded() && access->completed < view.x.answered && window.offset_of(access->remote);
  };
  auto accesses = view.accesses;
  std::ranges::stable_partition(accesses, std::not_fn(ordinary));
  accesses.resize(std::min(accesses.size(), most_accesses));
  for (const trace::Access* access : accesses) {
    const std::string what = judge::describe(*access, window);
    lines.emplace(access->posted, remark("server", "posts " + what));
    if (access->landed != trace::never && access->moved > 0) {
      const std::string bytes = fmt::format("{} bytes ", access->moved);
      lines.emplace(access->landed, access->write ? Moment{Kind::transfer, "server", "memory", bytes + "land"}
                                                  : Moment{Kind::transfer, "memory", "server", bytes + "are read"});
    }
    if (access->status && !access->succeeded()) {
      lines.emplace(access->completed, remark("server", "sees it fail: " + wire::printable(access->refusal)));
    }
  }
  if (window.refill && window.at_end && *window.refill != *window.at_end) {
    lines.emplace(trace::never,
                  remark("memory", "the refilled window: " + describe_difference(*window.at_end, *window.refill)));
  }
  if (window.guard_damage) lines.emplace(trace::never, remark("memory", "beside the window: " + *window.guard_damage));
}

}  // namespace

std::string Moment::line() const {
  if (kind == Kind::request) return fmt::format("{:<6} -> {:<6}  {}", from, to, text);
  if (kind == Kind::response) return fmt::format("{:<6} <- {:<6}  {}", to, from, text);
  return kind == Kind::gap ? "... " + text : fmt::format("{:<18}{}", kind == Kind::transfer ? "memory" : from, text);
}

std::vector<Moment> timeline(const trace::Trace& trace, const judge::Finding& finding) {
  const judge::Facts facts(trace);
  std::string key;
  trace::Stamp start = finding.at;
  for (const auto* views : {&facts.served, &facts.asked}) {
    for (const judge::View& view : *views) {
      if (view.x.sent == finding.at) key = view.s3.key;
    }
  }
  for (const trace::Call& call : trace.calls) {
    if (call.began == finding.at) key = call.key;
    if (call.key == key && call.began <= finding.at && finding.at < call.ended) start = call.began;
  }

  const auto belongs = [&](const judge::View& view) {
    const bool control = view.s3.operation == wire::Operation::control && finding.rule->feature != "core";
    return (view.s3.key == key || control) && view.x.sent >= start;
  };
  Lines lines;
  const bool proxied = !trace.calls.empty();
  for (const judge::View& view : facts.served) {
    if (!belongs(view)) continue;
    if (trace.judge_server) add_exchange(lines, view, proxied ? "proxy" : "client", "server");
    add_memory(lines, view);
  }
  for (const judge::View& view : facts.asked) {
    if (belongs(view)) add_exchange(lines, view, "client", trace.judge_server ? "proxy" : "server");
  }
  for (const judge::CallView& call : facts.calls) {
    if (call.call.began < start || (call.call.key != key && !call.call.key.empty())) continue;
    lines.emplace(call.call.began, remark("caller", "calls " + call.title()));
    lines.emplace(call.call.ended, remark("caller", "is told " + call.report()));
  }
  for (const trace::Probe& probe : trace.probes) {
    lines.emplace(probe.at, remark("memory", fmt::format("a {} under the token {}", probe.write ? "write" : "read",
                                                         probe.harm.value_or("does no harm"))));
  }
  for (const trace::Remark& own : trace.remarks) lines.emplace(own.at, remark("suite", own.text));

  std::vector<Moment> shown;
  for (auto line = lines.lower_bound(start); line != lines.end(); ++line) shown.push_back(line->second);
  if (shown.size() > most_lines) {
    const std::size_t left_out = shown.size() - most_lines + 1;
    shown.erase(shown.end() - 3 - static_cast<std::ptrdiff_t>(left_out), shown.end() - 3);
    shown.insert(shown.end() - 3, {Kind::gap, "", "", fmt::format("{} more events", left_out)});
  }
  return shown;
}

}  // namespace objwire::run
