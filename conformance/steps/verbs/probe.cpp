#include <fmt/core.h>

#include "bindings/cuobject/token.hpp"
#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

constexpr std::uint64_t probe_size = 32;
constexpr std::size_t most_probes = 32;

struct ProbeStep final : Step {
  enum class Place { start, before, after, ring };

  std::string target;
  bool write = true;
  Place at = Place::start;

  void declare(Fields& fields) override {
    fields.label("of", target, "The step whose tokens are used.").required();
    fields.add("write", write, "It writes. Otherwise it reads.");
    fields.choice(
        "at", at, {"start", "before", "after", "ring"},
        "Where it aims: at the window's start and end, just before or after the window, or at a queue's ring.");
  }

  void run_in_client_case(ClientCase& runner) const override {
    std::vector<std::pair<std::size_t, wire::Token>> tokens;
    runner.recorder().with([&](const trace::Trace& trace) {
      for (std::size_t index = 0; index < trace.asked.size() && tokens.size() < most_probes; ++index) {
        auto token = token_in(trace.asked[index].request);
        if (const auto ring = ring_in(trace.asked[index].request); token && ring && at == Place::ring)
          token->segments = {ring->place};
        if (token && trace.asked[index].step == target) tokens.emplace_back(index, *token);
      }
    });
    if (tokens.empty()) throw Skip(fmt::format("\"{}\" sent no token to probe", target), true);
    for (const auto& sent : tokens)
      runner.with_buffers([&](const auto& buffers) { probe(runner, buffers, sent.first, sent.second); });
  }

  void probe(ClientCase& runner, const std::list<ClientCase::CallerBuffer>& buffers, std::size_t asked,
             const wire::Token& token) const {
    const bool outside = at == Place::before || at == Place::after;
    const std::uint64_t length = outside ? 1 : std::min(probe_size, token.size());
    // Fewer bytes could not be found in the buffer again, and so could not be put back.
    if (write && !outside && length < probe_size) return;
    const auto size = static_cast<std::int64_t>(token.size());
    const std::int64_t offset = !outside ? 0 : at == Place::before ? -1 : size;
    const bool succeeded = access(runner, buffers, asked, token, offset, length);
    // A later registration can overlap the old window without covering its first bytes.
    if (!succeeded && at == Place::start && token.size() > probe_size && token.segments.size() == 1)
      access(runner, buffers, asked, token, size - static_cast<std::int64_t>(length), length);
  }

  bool access(ClientCase& runner, const std::list<ClientCase::CallerBuffer>& buffers, std::size_t asked,
              const wire::Token& token, std::int64_t offset, std::uint64_t length) const {
    const bool outside = at == Place::before || at == Place::after;
    std::vector<trace::Content> before;
    for (const ClientCase::CallerBuffer& caller : buffers) before.push_back(caller.buffer.snapshot());

    trace::Probe record{asked, write, outside, at == Place::ring, runner.lab().stamp()};
    const auto moved = runner.builtin_server()->probe(
        token, offset, length, write ? std::optional(runner.fresh_payload(length)) : std::nullopt);
    record.succeeded = moved.has_value();
    // Only the probe's own bytes count, since other transfers may be running. What it spoiled is put back.
    const std::string bytes = moved.value_or(trace::Content()).str();
    auto earlier = before.begin();
    for (const ClientCase::CallerBuffer& caller : buffers) {
      const Buffer& buffer = caller.buffer;
      const std::size_t position =
          bytes.size() == probe_size ? buffer.snapshot().str().find(bytes) : std::string_view::npos;
      if (position != std::string_view::npos) {
        record.harm = fmt::format("{} the caller's buffer from byte {}", write ? "overwrote" : "read", position);
        if (write) buffer.poke(static_cast<std::int64_t>(position), earlier->slice(position, length));
      } else if (const auto damage = outside && moved ? buffer.guard_damage() : std::nullopt) {
        record.harm = "changed the memory beside the buffer: " + *damage;
        buffer.mend_guards();
      }
      ++earlier;
    }
    runner.recorder().with([&](trace::Trace& trace) { trace.probes.push_back(record); });
    return record.succeeded;
  }
};

}  // namespace

Verb probe_verb() {
  return make_verb<ProbeStep>("probe", Roles::client, "The suite's server uses each token that a step has sent.");
}

}  // namespace objwire::run
