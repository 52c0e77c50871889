#include "run/saved/perfetto.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "io/wait.hpp"
#include "model/facts.hpp"

namespace objwire::saved {
namespace {

constexpr std::size_t largest_export = 256 << 20;

struct Slice {
  std::string name;
  trace::Stamp from = 0;
  trace::Stamp to = 0;  // Equal to `from` for an instant.
  nlohmann::json details = nlohmann::json::object();
};

struct Track {
  const char* category;
  const char* title;
  std::vector<Slice> slices;
};

// Addresses and keys are text, since JavaScript's numbers have only 53 bits.
nlohmann::json region_details(const trace::Segment& region) {
  return {{"address", fmt::format("{:#x}", region.address)},
          {"length", region.length},
          {"rkey", fmt::format("{:#x}", region.rkey)}};
}

std::vector<Slice> call_slices(const judge::Facts& facts) {
  std::vector<Slice> slices;
  for (const judge::CallView& view : facts.calls) {
    const trace::Call& call = view.call;
    slices.push_back({view.title(), call.began, call.ended, {{"step", call.step}, {"result", view.report()}}});
  }
  return slices;
}

std::vector<Slice> exchange_slices(const std::vector<judge::View>& views) {
  std::vector<Slice> slices;
  for (const judge::View& view : views) {
    const trace::Exchange& exchange = view.x;
    Slice slice{view.title(), exchange.sent, exchange.answered};
    slice.details["step"] = exchange.step;
    slice.details["request"] = exchange.request.method + " " + exchange.request.target;
    slice.details["status"] = view.status();
    for (const auto& [name, value] : exchange.request.headers.fields) slice.details["request headers"][name] = value;
    if (exchange.response) {
      for (const auto& [name, value] : exchange.response->headers.fields)
        slice.details["response headers"][name] = value;
    }
    slices.push_back(std::move(slice));
  }
  return slices;
}

std::vector<Slice> registration_slices(const trace::Trace& trace) {
  std::vector<Slice> slices;
  for (const trace::Registration& one : trace.registrations) {
    const std::string name = fmt::format("rkey {:#x}, {} bytes", one.region.rkey, one.region.length);
    slices.push_back({name, one.registered, one.revoked, region_details(one.region)});
    slices.back().details["access"] = fmt::format("{:#x}", one.access);
  }
  return slices;
}

std::vector<Slice> access_slices(const trace::Trace& trace) {
  std::vector<Slice> slices;
  for (const trace::Access& access : trace.accesses) {
    const std::string name = fmt::format("{} of {} bytes", access.write ? "WRITE" : "READ", access.remote.length);
    Slice slice{name, access.posted, access.completed, region_details(access.remote)};
    slice.details["moved"] = access.moved;
    if (access.landed != trace::never) {
      // An operation that its sender gave up on can land after its completion.
      slice.to = std::max(access.completed, access.landed);
      slice.details["landed"] = access.landed;
    }
    if (access.completed != trace::never) slice.details["completed"] = access.completed;
    if (access.status) slice.details["status"] = *access.status;
    if (!access.refusal.empty()) slice.details["refusal"] = access.refusal;
    slices.push_back(std::move(slice));
  }
  return slices;
}

std::vector<Slice> suite_slices(const trace::Trace& trace) {
  std::vector<Slice> slices;
  for (const trace::Remark& remark : trace.remarks) slices.push_back({remark.text, remark.at, remark.at});
  for (const trace::Stamp at : trace.restarts) slices.push_back({"the server restarts", at, at});
  for (const trace::Probe& probe : trace.probes) {
    slices.push_back({probe.write ? "probing WRITE" : "probing READ", probe.at, probe.at});
    slices.back().details = {{"succeeded", probe.succeeded}, {"harm", probe.harm.value_or("none")}};
  }
  return slices;
}

// Returns the end of the timeline, where the slices that never ended are cut off.
trace::Stamp last_stamp(const std::vector<Track>& tracks) {
  trace::Stamp last = 0;
  for (const Track& track : tracks) {
    for (const Slice& slice : track.slices)
      last = std::max({last, slice.from, slice.to == trace::never ? 0 : slice.to});
  }
  return last + 1;
}

}  // namespace

void PerfettoFile::add(const std::string& title, const trace::Trace& trace,
                       const std::vector<judge::Finding>& findings) {
  const judge::Facts facts(trace);
  std::vector<Track> tracks{{"finding", "Findings", {}},
                            {"call", "Calls", call_slices(facts)},
                            {"http.client", "HTTP at the client", exchange_slices(facts.asked)},
                            {"http.server", "HTTP at the server", exchange_slices(facts.served)},
                            {"registration", "Registrations", registration_slices(trace)},
                            {"rdma", "RDMA operations", access_slices(trace)},
                            {"suite", "The suite", suite_slices(trace)}};
  const trace::Stamp end = last_stamp(tracks);
  for (const judge::Finding& finding : findings) {
    const trace::Stamp at = finding.at == 0 ? end : finding.at;
    tracks.front().slices.push_back({finding.rule->id, at, at, {{"seen", finding.seen}}});
  }

  const unsigned process = ++cases_;
  const auto emit = [&](const char* phase, unsigned thread, const std::string& name, nlohmann::json event) {
    event.update({{"ph", phase}, {"pid", process}, {"tid", thread}, {"name", name}});
    events_ += (events_.empty() ? "" : ",\n") + event.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    if (events_.size() > largest_export) throw io::Error("the Perfetto file would be too large: narrow --filter");
  };
  emit("M", 0, "process_name", {{"args", {{"name", title + " (1 us is one step in the order of events)"}}}});
  unsigned threads = 0;
  for (Track& track : tracks) {
    // The slices of one thread must not overlap, so a track has as many threads as it needs.
    std::multimap<trace::Stamp, unsigned> free_from;
    std::ranges::stable_sort(track.slices, {}, &Slice::from);
    for (Slice& slice : track.slices) {
      if (slice.to == trace::never) slice.details["unfinished"] = true;
      const trace::Stamp to = std::max(slice.from, slice.to == trace::never ? end : slice.to);
      if (free_from.empty() || free_from.begin()->first > slice.from) {
        free_from.emplace(0, ++threads);
        emit("M", threads, "thread_name", {{"args", {{"name", track.title}}}});
        emit("M", threads, "thread_sort_index", {{"args", {{"sort_index", threads}}}});
      }
      const unsigned thread = free_from.extract(free_from.begin()).mapped();
      free_from.emplace(to, thread);
      nlohmann::json event{{"cat", track.category}, {"ts", slice.from}, {"args", slice.details}};
      if (to > slice.from) event["dur"] = to - slice.from;
      emit(to > slice.from ? "X" : "i", thread, slice.name, std::move(event));
    }
  }
}

std::string PerfettoFile::text() const {
  return R"({"otherData":{"time_axis":"Sequence numbers, shown as microseconds. They give order, not time."},)"
         "\n\"traceEvents\":[\n" +
         events_ + "\n]}\n";
}

}  // namespace objwire::saved
