#include "run/plan.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#include "judge/rules.hpp"
#include "run/result.hpp"
#include "wire/s3.hpp"

namespace objwire::run {
namespace {

using vector::Form;
using vector::Role;
using vector::Step;
using vector::Vector;
using Verb = Step::Verb;

constexpr std::uint64_t default_size = 100'000;
constexpr std::uint64_t largest_pinned = 256 << 20;

bool matches(const std::vector<std::string>& filters, const std::string& id) {
  return filters.empty() ||
         std::ranges::any_of(filters, [&](auto& glob) { return fnmatch(glob.c_str(), id.c_str(), 0) == 0; });
}

std::string case_id(const Vector& vector, std::uint64_t size, Form form) {
  return vector.id + (vector.sizes.empty() ? "" : fmt::format("/{}", size)) +
         (form == Form::text ? "" : fmt::format("/{}", name(form)));
}

bool is_wanted(const Options& options, const Vector& vector, const std::string& id) {
  const auto names = [&](const std::vector<std::string>& globs) {
    return matches(globs, id) || matches(globs, vector.id);
  };
  return names(options.filters) && (options.excludes.empty() || !names(options.excludes));
}

std::vector<std::uint64_t> sizes_of(const Vector& vector) {
  return vector.sizes.empty() ? std::vector{default_size} : vector.sizes;
}

std::set<std::string> capabilities_for(const Vector& vector) {
  std::set<std::string> needed(vector.needs.begin(), vector.needs.end());
  if (vector.role == Role::server) return needed;
  const auto need = [&](bool condition, const std::string& capability) {
    if (condition) needed.insert(capability);
  };
  need(vector.forbid_fallback, "forbid_fallback");
  need(vector.part_size.has_value(), "part_size");
  for (const Step* step : vector.all_steps()) {
    const bool call = step->verb == Verb::get || step->verb == Verb::put;
    need(step->span.has_value(), "range");
    need(step->part != 0, "part_number");
    need(!step->version.empty(), "version_id");
    need(call && (!step->headers.fields.empty() || !step->if_match.empty() || !step->if_none_match.empty()), "headers");
    need(call && !step->checksum.empty(), "checksum:" + step->checksum);
    need(step->verb == Verb::together, "concurrent");
    need(step->verb == Verb::cancel, "cancel");
    need(step->verb == Verb::register_buffer, "registration");
    need(step->verb == Verb::rotate, "credentials");
    need(step->verb == Verb::link, "failover");
  }
  return needed;
}

// Only get and put are required of an adapter, so a mandatory vector binds only a client that declares what it needs.
bool has_capabilities(const Vector& vector, const Profile& profile) {
  return std::ranges::includes(profile.capabilities, capabilities_for(vector));
}

std::optional<std::string> client_limit(const Vector& vector, const Profile& profile) {
  const std::vector<const Step*> steps = vector.all_steps();
  const auto any = [&](auto test) { return std::ranges::any_of(steps, test); };
  if (profile.splits_only_puts && vector.part_size && !any([](auto* step) { return step->verb == Verb::put; }))
    return "needs a GET that is split into ranges, and the client splits only PUTs";
  const bool has_empty_object = any([](auto* step) { return step->size == 0U; });
  const auto needs_whole_get = [&](const Step* step) {
    return step->verb == Verb::get && !step->span && (has_empty_object || step->window.slack < 0 || step->part != 0);
  };
  if (profile.ranged_only && any(needs_whole_get)) return "needs a GET with no range, and the client reads only ranges";
  const auto shapes_buffer = [](const Step* step) {
    const vector::WindowSpec& window = step->window;
    return window.size || window.slack != 0 || window.misalign != 0 || window.pooled || !window.reuse.empty();
  };
  if (profile.hides_buffers && any(shapes_buffer)) return "needs an adapter, since it is about the caller's buffer";
  return std::nullopt;
}

// What keeps a client's commands from making the vector's calls.
std::optional<std::string> command_obstacle(const Vector& vector, const vector::Commands& commands) {
  if (!commands.given()) return std::nullopt;
  for (const Step* step : vector.all_steps()) {
    if (step->verb == Verb::get && commands.get.empty()) return "needs a get command";
    if (step->verb == Verb::put && commands.put.empty()) return "needs a put command";
    if (step->key.find('\0') != std::string::npos) return "needs an adapter, since no command can be given a NUL";
  }
  return std::nullopt;
}

// The first S3 feature that the vector needs and the server lacks, or null.
const std::pair<const S3Feature, std::string>* lacking_feature(const Vector& vector, const Profile& profile) {
  for (const S3Feature& feature : s3_features_of(vector)) {
    if (const auto found = profile.lacking_s3.find(feature); found != profile.lacking_s3.end()) return &*found;
  }
  return nullptr;
}

// A peer is not incomplete for lack of something that Core does not ask of it.
bool binds(const Vector& vector, const Profile& profile) {
  const auto* lacking = lacking_feature(vector, profile);
  return vector.mandatory && has_capabilities(vector, profile) && !client_limit(vector, profile) &&
         (lacking == nullptr || lacking->first.is_needed_by_core());
}

std::optional<std::string> fabric_obstacle(const Step& step, const Lab& lab) {
  const bool needs_log = step.reading.full || step.reading.after == vector::ReadingSpec::After::rest;
  if ((step.nic || needs_log || step.verb == Verb::link || step.window.size > largest_pinned) && !lab.nic) {
    return "needs the emulated NIC's controls";
  }
  if (step.verb == Verb::restart && !lab.options.endpoint.empty()) return "needs --launch, to restart the server";
  if (lab.devices.empty() && step.is_reading()) return "needs an RDMA device";
  if (lab.options.fabric == FabricKind::none) return std::nullopt;
  if (step.window.device >= lab.devices.size()) return "needs a second RDMA device";
  if (step.window.ipv6 && !lab.devices[step.window.device]->address(io::Family::ipv6)) return "needs an IPv6 GID";
  return std::nullopt;
}

// The most that one token request of the case may have to move.
std::uint64_t largest_transfer(const Vector& vector, std::uint64_t size) {
  std::uint64_t object = 0;
  std::uint64_t part = 0;
  std::uint64_t largest = 0;
  for (const Step* step : vector.all_steps()) {
    std::uint64_t moved = step->size.value_or(size);
    if (step->verb == Verb::store || step->verb == Verb::put) {
      if (!step->parts.empty()) moved = std::accumulate(step->parts.begin(), step->parts.end(), std::uint64_t{0});
      for (const std::uint64_t one : step->parts) part = std::max(part, one);
      if (step->part != 0) part = std::max(part, moved);
      object = step->part != 0 ? object + moved : std::max(object, moved);
    } else if (step->verb == Verb::get) {
      const auto range = wire::parse_range(step->range);
      moved = range                         ? range->resolve(object).value_or(wire::Span{}).length
              : step->part != 0 && part > 0 ? part
                                            : object;
      if (step->span) moved = std::min(object, step->span->length);
    }
    if ((step->verb == Verb::get || step->verb == Verb::put) && !step->plain)
      largest = std::max(largest, std::min(moved, vector.part_size.value_or(moved)));
  }
  return largest;
}

std::optional<std::string> obstacle(const Vector& vector, std::uint64_t size, const Lab& lab, const Profile& profile) {
  if (profile.lacks_memory) return profile.lacks_memory;
  for (const Step* step : vector.all_steps()) {
    if (auto why = fabric_obstacle(*step, lab)) return why;
  }
  // A server would refuse the Fence that such a vector is about.
  const auto fences = [](const Step* step) { return step->extension.wording.type == "Fence"; };
  if (!profile.features.contains("fence") && std::ranges::any_of(vector.all_steps(), &Step::is_reading) &&
      std::ranges::any_of(vector.all_steps(), fences))
    return extension_not_offered;
  for (const std::string& capability : capabilities_for(vector)) {
    if (profile.capabilities.contains(capability)) continue;
    if (lab.options.commands.given()) return "needs an adapter, for a capability that commands do not have";
    return fmt::format("needs the capability {}, which is not declared", capability);
  }
  if (auto why = client_limit(vector, profile)) return why;
  if (auto why = command_obstacle(vector, lab.options.commands)) return why;
  if (const auto* lacking = lacking_feature(vector, profile)) return lacking->second;
  if (const auto cap = lab.options.access.max_size; cap && largest_transfer(vector, size) > *cap)
    return "moves more in one request than --max-size";
  const bool remote = !lab.options.endpoint.empty() && !lab.nic;
  if (vector.disruptive && remote && !lab.options.disruptive) return "could stall a shared server: needs --disruptive";
  return std::nullopt;
}

bool disturbs_server(const Vector& vector) {
  const auto crowded = [](const Step* step) { return step->times > 16; };
  if (vector.role == Role::client) return vector.slow || std::ranges::any_of(vector.all_steps(), crowded);
  return vector.disruptive || vector.slow || std::ranges::any_of(vector.all_steps(), [&](const Step* step) {
           using enum vector::NicFault::Action;
           const bool fails = step->window.flaw != vector::WindowSpec::Flaw::none || step->verb == Verb::revoke ||
                              (step->nic && (step->nic->action == cut || step->nic->action == fail));
           return step->times > 4 || step->reading.full || step->verb == Verb::restart ||
                  (fails && vector.role == Role::server);
         });
}

bool sends_tokens(const Vector& vector) {
  return std::ranges::any_of(
      vector.all_steps(), [](const Step* step) { return step->verb != Verb::control && step->verb != Verb::restart; });
}

std::optional<std::string> dialect_obstacle(const Vector& vector, Form form, const wire::Binding& binding) {
  for (const std::string& rule : vector.rules) {
    if (auto why = binding.exemption(rule)) return why;
  }
  return form != Form::text && sends_tokens(vector) ? binding.why_no_ow1() : std::nullopt;
}

std::string why_no_form(const Vector& vector, const Lab& lab) {
  const auto& wanted = lab.options.forms;
  if (!wanted.empty() && std::ranges::find_first_of(vector.forms, wanted) == vector.forms.end())
    return "needs a form that --forms leaves out";
  const bool lacks_dc = !lab.devices.empty() && !lab.devices.front()->has_dc();
  if (lacks_dc && std::ranges::find(vector.forms, Form::rc) == vector.forms.end())
    return "needs DC, which the device lacks";
  return extension_not_offered;
}

}  // namespace

bool selects(const std::vector<std::string>& filters, const Vector& vector) {
  for (const std::uint64_t size : sizes_of(vector)) {
    for (const Form form : vector.forms) {
      if (matches(filters, case_id(vector, size, form))) return true;
    }
  }
  return matches(filters, vector.id);
}

bool is_selected(const Options& options, const Vector& vector) {
  if (vector.role != options.role || (vector.slow && !options.slow)) return false;
  for (const std::uint64_t size : sizes_of(vector)) {
    for (const Form form : vector.forms) {
      if (is_wanted(options, vector, case_id(vector, size, form))) return true;
    }
  }
  return false;
}

std::vector<Case> plan(const std::vector<Vector>& vectors, const Lab& lab, const Profile& profile) {
  const Options& options = lab.options;
  std::vector<Case> cases;
  for (const Vector& vector : vectors) {
    if (!is_selected(options, vector)) continue;
    const bool required = std::ranges::find(options.require, vector.group()) != options.require.end();
    const std::string& feature = judge::find_rule(vector.rules.front())->feature;
    const bool offered = feature == "core" || profile.features.contains(feature);
    const std::size_t before = cases.size();
    for (const Form form : vector.forms) {
      // A vector that sends no token runs once, on any fabric.
      if (!offered || (sends_tokens(vector) ? !profile.forms.contains(form) : form != vector.forms.front())) continue;
      for (const std::uint64_t size : sizes_of(vector)) {
        const std::string id = case_id(vector, size, form);
        if (!is_wanted(options, vector, id)) continue;
        const auto foreign = dialect_obstacle(vector, form, *lab.binding);
        cases.push_back({&vector, id, size, form, binds(vector, profile) || required, disturbs_server(vector),
                         foreign ? foreign : obstacle(vector, size, lab, profile)});
      }
    }
    if (cases.size() > before) continue;
    // With no usable form at all, nothing shows that the peer can transfer.
    const bool mandatory = required || (vector.mandatory && feature == "core" && profile.forms.empty());
    cases.push_back({&vector, vector.id, 0, Form::text, mandatory, false, why_no_form(vector, lab)});
  }
  return cases;
}

std::set<std::string> undeclared_capabilities(const std::vector<Case>& cases, const Profile& profile) {
  std::set<std::string> undeclared;
  for (const Case& which : cases) {
    if (which.skip != extension_not_offered) undeclared.merge(capabilities_for(*which.vector));
  }
  std::erase_if(undeclared, [&](const std::string& capability) { return profile.capabilities.contains(capability); });
  return undeclared;
}

}  // namespace objwire::run
