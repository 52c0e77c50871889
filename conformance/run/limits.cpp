#include "run/limits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/facts.hpp"
#include "run/case.hpp"
#include "steps/vector_file.hpp"

namespace objwire::run {
namespace {

using vector::Limit;

constexpr std::uint64_t mebibyte = 1 << 20;
// More than twice cuObject's 128 channels.
constexpr std::uint64_t most_in_flight = 272;

/// What the server had set going when the NIC first let an operation through.
struct HeldWork {
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
  bool was_served = false;
};

HeldWork observe(Lab& lab, const std::string& steps) {
  const vector::Vector vector{.id = "survey", .steps = vector::parse_steps(vector::Role::server, steps)};
  const trace::Trace trace =
      record_case(lab, {.vector = &vector, .id = vector.id, .size = 4096, .exclusive = true}, nullptr).trace;
  if (io::interrupted()) throw io::Interrupted();
  trace::Stamp first_landing = trace::never;
  for (const trace::Access& access : trace.accesses) first_landing = std::min(first_landing, access.landed);
  HeldWork work;
  for (const judge::Facts facts(trace); const judge::View& request : facts.served) {
    const std::uint64_t before = work.bytes;
    for (const trace::Access* access : request.accesses)
      work.bytes += access->posted < first_landing ? access->remote.length : 0;
    work.requests += work.bytes > before ? 1 : 0;
    work.was_served = work.was_served || request.by_rdma();
  }
  return work;
}

// The bytes of a GET that the server posts before it waits for a completion.
std::optional<std::uint64_t> measure_chunk(Lab& lab) {
  const std::uint64_t largest = lab.options.access.max_size.value_or(UINT64_MAX);
  for (const std::uint64_t size : {3 * mebibyte, 17 * mebibyte, 65 * mebibyte, 1025 * mebibyte}) {
    if (size > largest || (size > 65 * mebibyte && !lab.options.slow)) break;
    const HeldWork work = observe(lab, fmt::format(R"([{{"store": {{"size": {}}}}}, {{"get": {{}}, "nic": "hold"}},
                                                       {{"settle": "get"}}, {{"release": "get"}}])",
                                                   size));
    if (!work.was_served) break;
    if (work.bytes < size) return work.bytes;
  }
  return std::nullopt;
}

// If the server starts every one of the GETs, their number is the most that is known.
std::optional<std::uint64_t> measure_in_flight(Lab& lab) {
  const HeldWork work = observe(lab, fmt::format(R"([{{"store": {{}}}},
      {{"together": [{{"get": {{"window": {{"pooled": true}}}}, "times": {}, "nic": "hold", "background": true}}]}},
      {{"release": "get"}}])",
                                                 most_in_flight));
  return work.requests > 0 ? std::optional(std::min(work.requests, most_in_flight)) : std::nullopt;
}

// The largest window through which a small object is served. Such a window is sparse, and costs no memory.
std::optional<std::uint64_t> measure_window(Lab& lab) {
  const auto is_served = [&](std::uint64_t size) {
    return observe(lab, fmt::format(R"([{{"store": {{}}}}, {{"get": {{"window": {{"size": {}}}}}}}])", size))
        .was_served;
  };
  std::uint64_t served = 4096;
  std::uint64_t unserved = UINT32_MAX;
  if (is_served(unserved)) return std::nullopt;
  while (unserved - served > 1) {
    // A server that has crashed or hung would make every further try fail, or wait.
    if (lab.server_trouble()) return unserved - 1;
    const std::uint64_t middle = served + (unserved - served) / 2;
    (is_served(middle) ? served : unserved) = middle;
  }
  return served;
}

}  // namespace

std::string_view name(Limit limit) { return vector::limit_names.at(static_cast<std::size_t>(limit)); }

void measure_limits(Profile& profile, Lab& lab, const std::set<Limit>& wanted) {
  for (const Limit limit : wanted) {
    const auto measure = limit == Limit::chunk       ? measure_chunk
                         : limit == Limit::in_flight ? measure_in_flight
                                                     : measure_window;
    if (const auto value = measure(lab)) profile.limits[limit] = *value;
    const auto trouble = lab.server_trouble();
    if (!trouble) continue;
    profile.trouble_at_limit = fmt::format("when the suite measured the limit \"{}\", {}", name(limit), *trouble);
    if (lab.options.launch.empty()) return;
    lab.restart_server();
  }
}

}  // namespace objwire::run
