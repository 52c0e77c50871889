#include "run/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bindings/dialects.hpp"
#include "model/facts.hpp"
#include "run/case.hpp"
#include "run/limits.hpp"
#include "run/saved/secrets.hpp"
#include "steps/server_case.hpp"
#include "steps/vector_file.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

using vector::Form;

CaseRecord sample(Lab& lab, std::string_view steps, Adapter* adapter = nullptr) {
  const vector::Role role = adapter != nullptr ? lab.options.role : vector::Role::server;
  const vector::Vector vector{.id = "survey", .role = role, .steps = vector::parse_steps(role, steps)};
  CaseRecord recording = record_case(lab, {&vector, vector.id, 4096}, adapter);
  if (io::interrupted()) throw io::Interrupted();
  return recording;
}

// A store, a token GET and a token PUT. They are sent again while the answers could be those of a server that is not
// ready, since those do not show whether it knows tokens.
trace::Trace sample_tokens(Lab& lab) {
  constexpr int most_tries = 3;
  for (int tries = 1;; ++tries, io::pause_for(lab.scaled(100))) {
    CaseRecord recording = sample(lab, R"([{"store": {}, "as": ""}, {"get": {}, "as": ""}, {"put": {}, "as": ""}])");
    const judge::Facts facts(recording.trace);
    const bool sent_token = std::ranges::any_of(facts.served, &judge::View::has_token);
    const bool unclear = std::ranges::any_of(facts.served, [](const judge::View& view) {
      return view.status() >= 500 && view.status() != 501 && !view.touch();
    });
    if (sent_token && (!unclear || tries == most_tries)) return std::move(recording.trace);
    if (tries == most_tries) {
      const std::string why = recording.skip ? recording.skip->what() : recording.error.value_or("");
      throw io::Error(lab.redacted("the server does not store objects reliably, even without a token: " + why));
    }
  }
}

// Only a GET is tried, since that cannot harm a server that knows none of these.
void look_for_other_header(Lab& lab) {
  const auto usual = lab.binding;
  for (const auto& binding : wire::bindings_with_own_header()) {
    lab.binding = binding;
    const trace::Trace trace = sample(lab, R"([{"store": {}, "as": ""}, {"get": {}, "as": ""}])").trace;
    lab.binding = usual;
    const auto noticed = [](const judge::View& view) { return view.touch() || wire::has_reply(view.x.response); };
    if (const judge::Facts facts(trace); std::ranges::none_of(facts.served, noticed)) continue;
    throw OtherDialect(
        fmt::format("the server {}: give {} to judge the rest", binding->description.difference, binding->option()));
  }
}

void note_other_responses(Profile& profile, const trace::Trace& trace) {
  for (const auto& binding : wire::known_bindings()) {
    const auto shows_it = [&](const trace::Exchange& one) {
      return one.response && binding->recognises(*one.response);
    };
    if (std::ranges::none_of(trace.served, shows_it)) continue;
    profile.notes.push_back(fmt::format("This server {}, which explains some failures. Give {} to judge the rest.",
                                        binding->description.difference, binding->option()));
  }
}

// What a token does to a GET and a PUT, and how far it does so.
void try_tokens(Profile& profile, Lab& lab, const std::set<vector::Limit>& limits) {
  const trace::Trace trace = sample_tokens(lab);
  const judge::Facts facts(trace);
  // Some servers that know no tokens refuse an empty PUT, and others store it.
  const auto ignored = [](const judge::View& view) {
    if (!view.has_token() || view.touch() || wire::has_reply(view.x.response)) return false;
    return view.s3.is_put() ? view.ok() || view.status() / 100 == 4 : view.ok() && !view.x.response->body.empty();
  };
  lab.server_ignores_tokens = std::ranges::count_if(facts.served, ignored) == 2;
  if (lab.server_ignores_tokens && lab.binding->is_core()) look_for_other_header(lab);

  if (std::ranges::count_if(facts.served, [](auto& view) { return view.has_token() && view.status() == 400; }) == 2) {
    profile.notes.emplace_back(
        "This server rejects a valid cuObject token as a bad request. If it speaks another dialect of token "
        "(spec/published.md), this suite cannot judge it, and that explains its failures.");
  }
  note_other_responses(profile, trace);
  if (lab.nic && std::ranges::any_of(facts.served, &judge::View::is_rdma_get)) measure_limits(profile, lab, limits);
}

// A client whose RDMA library cannot start would fail every case, under rules that it never had the chance to keep.
void check_client_starts(Lab& lab, Adapter& adapter) {
  const CaseRecord recording = sample(lab, R"([{"store": {}, "as": ""}, {"get": {}}])", &adapter);
  const trace::Trace& trace = recording.trace;
  if (trace.calls.empty() || trace.calls.front().completed() || !trace.asked.empty()) return;
  const bool uses_cuobject = adapter.has_loaded("libcuobjclient");
  if (!adapter.hung() && !uses_cuobject && !(lab.nic && lab.nic->has_attached(adapter.label()))) return;
  const trace::Call& call = trace.calls.front();
  throw io::Error(fmt::format(
      "the client's RDMA library does not start: its first GET sent no request, and {}. Check the library's settings "
      "and its log{}{}",
      call.result ? fmt::format("ended as {} ({})", call.result->outcome, wire::printable(call.result->message))
                  : call.problem.value_or("did not end"),
      uses_cuobject ? ", which for cuObject are the file of CUFILE_ENV_PATH_JSON and cufile.log" : "",
      adapter.broken() && !adapter.hung() ? "" : adapter.log_tail()));
}

// Runs a command once. One that fails before it has sent anything is mistyped, or its program cannot start. A crash or
// a hang is left for the cases to report.
trace::Trace try_command(Lab& lab, Adapter& adapter, std::string_view name) {
  const std::string steps =
      fmt::format(R"([{{"store": {{"size": 100000}}, "as": ""}}, {{"{}": {{"size": 100000}}}}])", name);
  trace::Trace trace = sample(lab, steps, &adapter).trace;
  const bool failed = !trace.calls.empty() && trace.calls.front().result && !trace.calls.front().completed();
  if (!failed || !trace.asked.empty()) return trace;
  const std::string& message = trace.calls.front().result->message;
  throw io::Error(fmt::format("the {} command does not work: it sent no request to {{endpoint}}, and ended with {}{}",
                              name, message.substr(0, message.find(':')), adapter.log_tail()));
}

void try_commands(Profile& profile, Lab& lab, Adapter& adapter) {
  if (!lab.options.commands.get.empty()) try_command(lab, adapter, "get");
  if (lab.options.commands.put.empty()) return;
  const trace::Trace trace = try_command(lab, adapter, "put");
  const judge::Facts facts(trace);
  const auto is_put = [](const judge::View& view) { return view.s3.is_put(); };
  if (std::ranges::none_of(facts.asked, is_put) || std::ranges::any_of(facts.asked, &judge::View::has_token)) return;
  profile.notes.emplace_back(
      "The put command sent its payload over HTTP. Each call is a new process, and a careful client sends no token "
      "with a PUT until it knows that the endpoint takes tokens. Give the command the client's option that says so, "
      "or the one that forbids fallback.");
}

void add_extensions(Profile& profile, Lab& lab, const Adapter* adapter) {
  Offered offered{{std::begin(wire::known_features), std::end(wire::known_features)}, {"dc", "rc"}};
  if (lab.endpoint) offered = discover(lab);
  if (adapter != nullptr) {
    const auto& spoken = adapter->description().extensions;
    std::erase_if(offered.features, [&](auto& feature) { return std::ranges::count(spoken, feature) == 0; });
  }
  profile.features = offered.features;
  if (!profile.features.contains("token")) return;
  if (profile.forms.contains(Form::text) && offered.transports.contains("dc")) profile.forms.insert(Form::ow1);
  if (profile.features.contains("rc") && offered.transports.contains("rc") && !lab.devices.empty())
    profile.forms.insert(Form::rc);
}

}  // namespace

bool is_busy_while_idle(Lab& lab) {
  const auto is_busy = [](const judge::View& view) { return view.has_token() && view.status() == 503; };
  // A server may need a while to get back the buffers of transfers that have failed.
  for (const io::Deadline end = io::after(lab.scaled(3000)); io::Clock::now() < end; io::pause_for(lab.scaled(300))) {
    const trace::Trace trace =
        sample(lab, R"([{"store": {}, "as": ""}, {"get": {}, "as": ""}, {"put": {}, "as": ""}])").trace;
    if (const judge::Facts facts(trace); std::ranges::none_of(facts.served, is_busy)) return false;
  }
  return true;
}

Profile survey(Lab& lab, Adapter* adapter, const std::vector<vector::Vector>& vectors) {
  Profile profile;
  profile.capabilities.insert(lab.options.declare.begin(), lab.options.declare.end());
  if (adapter != nullptr) {
    const adapter::DescriptionT& description = adapter->description();
    profile.client_name = wire::printable(saved::shown_command(description.name), 80);
    if (lab.options.device_memory) profile.device = wire::printable(description.device, 80);
    if (lab.options.device_memory && profile.device.empty()) {
      profile.lacks_memory = "needs device memory, which the adapter does not declare";
      if (!adapter->remark().empty()) *profile.lacks_memory += ": " + adapter->remark();
    }
    profile.capabilities.insert(description.capabilities.begin(), description.capabilities.end());
    for (const std::string& kind : description.checksums) profile.capabilities.insert("checksum:" + kind);
    profile.hides_buffers = adapter->hides_buffers();
    profile.ranged_only = description.ranged_only;
    profile.splits_only_puts = description.splits_only_puts;
  }
  if (lab.devices.empty() || lab.devices.front()->has_dc()) profile.forms.insert(Form::text);

  std::set<S3Feature> needed;
  std::set<vector::Limit> limits;
  for (const vector::Vector& vector : vectors) {
    if (!is_selected(lab.options, vector) || why_forbidden(lab.options, vector.bucket)) continue;
    needed.merge(needs_of(vector).s3_features);
    if (vector.past) limits.insert(*vector.past);
  }
  if (lab.endpoint) profile.lacking_s3 = survey_s3(lab, needed);
  add_extensions(profile, lab, adapter);
  if (profile.forms.contains(Form::text)) {
    if (adapter != nullptr && lab.options.commands.given()) {
      try_commands(profile, lab, *adapter);
    } else if (adapter != nullptr && !profile.lacks_memory) {
      check_client_starts(lab, *adapter);
    }
    if (lab.endpoint) try_tokens(profile, lab, limits);
  }

  const auto& wanted = lab.options.forms;
  std::erase_if(profile.forms,
                [&](Form form) { return !wanted.empty() && std::ranges::find(wanted, form) == wanted.end(); });
  return profile;
}

}  // namespace objwire::run
