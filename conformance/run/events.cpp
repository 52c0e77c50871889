#include "run/events.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/sessions.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

using Kind = Moment::Kind;

constexpr std::size_t most_accesses = 3;
constexpr std::size_t longest_token = 400;

Moment remark(const char* party, std::string text) { return {Kind::remark, party, "", std::move(text)}; }

std::string request_text(const judge::View& view) {
  if (view.s3.operation == wire::Operation::control) {
    const judge::Control control(view);
    const bool valid = control.request.kind == wire::MessageKind::valid;
    return valid ? EnumNameBody(control.request.body.type) : "control message";
  }
  std::string text = view.title();
  if (const auto range = view.asked_with("range")) text += ", " + wire::printable(*range, 50);
  text += view.has_token() ? fmt::format(", window of {} bytes", view.window_size()) : ", no token";
  if (!view.x.request.body.empty()) text += fmt::format(", body of {} bytes", view.x.request.body.size());
  for (const auto& [name, value] : view.x.request.headers.fields) {
    const std::string lower = trace::lower(name);
    if (lower == wire::token_header) text += "\ntoken " + wire::printable(value, longest_token);
    if (lower == "if-match" || lower == "if-none-match")
      text += fmt::format("\n{} {}", name, wire::printable(value, 80));
  }
  return text;
}

std::string response_text(const judge::View& view) {
  if (view.s3.operation == wire::Operation::control) return judge::Control(view).answer_in_words();
  std::string text = view.has_token() ? view.answer() : "status " + wire::describe_status(*view.x.response);
  if (const auto count = view.answered_with(wire::count_header)) {
    text += ", count " + wire::printable(*count, 24);
  } else if (view.by_rdma() && view.s3.is_get()) {
    text += ", no count";
  }
  if (view.ok() && view.s3.is_get() && !(view.by_rdma() && view.x.response->body.empty()))
    text += fmt::format(", body of {} bytes", view.x.response->body.size());

  std::vector<std::string> fields;
  const auto quote = [&](std::string_view name, bool expected) {
    if (const auto value = view.answered_with(name)) {
      fields.push_back(fmt::format("{} {}", name, wire::printable(*value, 80)));
    } else if (expected) {
      fields.push_back(fmt::format("no {}", name));
    }
  };
  quote("ETag", view.ok() && view.s3.is_transfer());
  quote("Content-Range", view.ok() && view.s3.is_get() && view.asked_with("range"));
  return fields.empty() ? text : fmt::format("{}\n{}", text, fmt::join(fields, ", "));
}

class EventList {
 public:
  explicit EventList(const trace::Trace& trace) : trace_(trace), facts_(trace) {}

  std::vector<Event> in_order() {
    const bool proxied = !trace_.calls.empty();
    for (const judge::View& view : facts_.served) {
      // The suite's own server is behind the proxy, and the client sees none of its answers directly.
      add_exchange(view, proxied ? "proxy" : "client", "server", !trace_.judge_server);
      add_window(view);
      add_ring(view);
    }
    for (const judge::View& view : facts_.asked)
      add_exchange(view, "client", trace_.judge_server ? "proxy" : "server", false);
    for (const judge::CallView& call : facts_.calls) add_call(call);
    for (const trace::Access& access : trace_.accesses) {
      if (described_.contains(&access)) continue;
      const std::string what =
          fmt::format("a {} of {} bytes at address {:#x}, for no known request", access.write ? "WRITE" : "READ",
                      access.remote.length, access.remote.address);
      add_access(access, what, {.detail = true}, false);
    }
    for (const trace::Probe& probe : trace_.probes) {
      const std::string what =
          fmt::format("a {} under the token {}", probe.write ? "write" : "read", probe.harm.value_or("does no harm"));
      add({}, probe.at, remark("memory", what));
    }
    for (const trace::Remark& own : trace_.remarks) add({}, own.at, remark("suite", own.text));
    for (const trace::Stamp at : trace_.restarts) add({.detail = true}, at, remark("suite", "restarts the server"));
    std::ranges::stable_sort(events_, {}, &Event::at);
    return std::move(events_);
  }

 private:
  // Adds an event that is otherwise like `model`, unless it never happened.
  void add(const Event& model, trace::Stamp at, Moment moment) {
    if (at != trace::never) events_.push_back({at, std::move(moment), model.key, model.owner, model.detail});
  }

  void add_damage(const Event& model, std::string text) {
    events_.push_back({trace::never, remark("memory", std::move(text)), model.key, model.owner});
  }

  void add_exchange(const judge::View& view, const char* from, const char* to, bool detail) {
    const bool control = view.s3.operation == wire::Operation::control;
    const Event model{.key = control ? "" : view.s3.key, .owner = view.x.sent, .detail = detail};
    add(model, view.x.sent, {Kind::request, from, to, request_text(view)});
    add(model, view.x.answered,
        view.x.response ? Moment{Kind::response, to, from, response_text(view)} : remark(from, "gets no response"));
  }

  void add_access(const trace::Access& access, const std::string& what, Event model, bool show_completion) {
    described_.insert(&access);
    add(model, access.posted, remark("server", "posts " + what));
    const std::string bytes = fmt::format("{} bytes ", access.moved);
    Event landing = model;
    landing.detail = model.detail || access.moved == 0;
    add(landing, access.landed,
        access.write ? Moment{Kind::transfer, "server", "memory", bytes + "are written"}
                     : Moment{Kind::transfer, "memory", "server", bytes + "are read"});
    if (!access.status) return;
    model.detail = model.detail || !show_completion;
    add(model, access.completed,
        remark("server", access.succeeded() ? "sees it complete" : "sees it fail: " + wire::printable(access.refusal)));
  }

  // Only a request's first few accesses are shown, and the unusual ones before any other.
  void add_window(const judge::View& view) {
    if (!view.x.window) return;
    const trace::Window& window = *view.x.window;
    const std::string key = view.reading ? "" : view.s3.key;
    const auto unusual = [&](const trace::Access* access) {
      return !access->succeeded() || access->completed > view.x.answered || !window.offset_of(access->remote);
    };
    auto accesses = view.accesses;
    std::ranges::stable_partition(accesses, unusual);
    std::size_t count = 0;
    for (const trace::Access* access : accesses) {
      // A queue's operations are too many to choose from.
      const bool detail = ++count > most_accesses || view.x.ring;
      const bool stands_out = unusual(access) && !detail;
      std::string what = judge::describe(*access, window);
      if (const auto offset = view.x.ring ? judge::offset_in(*view.x.ring, access->remote) : std::nullopt) {
        what = fmt::format("a {} of {} bytes at ring offset {}", access->write ? "WRITE" : "READ",
                           access->remote.length, *offset);
      }
      add_access(*access, what, {.key = key, .owner = stands_out ? view.x.sent : 0, .detail = detail}, stands_out);
    }
    if (view.x.ring) return;
    const Event model{.key = key, .owner = view.x.sent};
    if (window.refill && window.at_end && *window.refill != *window.at_end)
      add_damage(model, "the refilled window: " + describe_difference(*window.at_end, *window.refill));
    if (window.guard_damage) add_damage(model, "beside the window: " + *window.guard_damage);
  }

  void add_ring(const judge::View& view) {
    if (!view.x.ring) return;
    const trace::Ring& ring = *view.x.ring;
    const auto note = [&](trace::Stamp at, std::string text) {
      add({.detail = true}, at, remark("client", std::move(text)));
    };
    for (std::size_t ticket = 0; ticket < ring.entries.size(); ++ticket) {
      const trace::RingEntry& entry = ring.entries[ticket];
      note(entry.written, fmt::format("writes entry {}", ticket));
      note(entry.published, fmt::format("publishes entry {}", ticket));
      note(entry.seen, fmt::format("sees the result of entry {}", ticket));
    }
    note(ring.bad_tail, "stores an invalid tail");
    if (!ring.rest) return;
    note(ring.rest->from, "leaves the queue idle");
    note(ring.rest->to, fmt::format("has left the queue idle for {} ms", ring.rest->ms));
  }

  void add_call(const judge::CallView& view) {
    const trace::Call& call = view.call;
    const Event model{.key = call.key, .owner = call.began};
    std::string report = "is told " + view.report();
    if (call.result && call.result->bytes) report += fmt::format(", {} bytes", *call.result->bytes);
    add(model, call.began, remark("caller", "calls " + view.title()));
    add(model, call.ended, remark("caller", report));
    if (call.guard_damage) add_damage(model, "beside the buffer: " + *call.guard_damage);
  }

  const trace::Trace& trace_;
  const judge::Facts facts_;
  std::vector<Event> events_;
  std::set<const trace::Access*> described_;
};

}  // namespace

std::vector<Event> events_in(const trace::Trace& trace) { return EventList(trace).in_order(); }

}  // namespace objwire::run
