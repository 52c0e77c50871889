#include "run/plan.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "judge/rules.hpp"
#include "lab/case_bucket.hpp"
#include "run/result.hpp"
#include "steps/needs.hpp"

namespace objwire::run {
namespace {

using vector::Form;
using vector::Role;
using vector::Vector;

constexpr std::uint64_t default_size = 100'000;

bool matches(const std::vector<std::string>& filters, const std::string& id) {
  return filters.empty() ||
         std::ranges::any_of(filters, [&](auto& glob) { return fnmatch(glob.c_str(), id.c_str(), 0) == 0; });
}

std::string case_id(const Vector& vector, std::uint64_t size, Form form) {
  return vector.id + (vector.sizes.empty() ? "" : fmt::format("/{}", size)) +
         (form == Form::text ? "" : fmt::format("/{}", name(form)));
}

// A crossed case can only be made once the cases that its id starts with have run.
bool leads_to_match(const std::vector<std::string>& filters, const Vector& vector, const std::string& id) {
  if (vector.cross.empty()) return false;
  for (const std::string& glob : filters) {
    for (std::size_t end = glob.find('/'); end != std::string::npos; end = glob.find('/', end + 1)) {
      // What follows has to be able to name a fault, such as "2-drop", and not only a size or a form.
      const std::string next = glob.substr(end + 1, glob.find('/', end + 1) - end - 1);
      if ((next.ends_with('*') || next.find('-') != std::string::npos) && matches({glob.substr(0, end)}, id))
        return true;
    }
  }
  return false;
}

bool is_wanted(const Options& options, const Vector& vector, const std::string& id) {
  const auto names = [&](const std::vector<std::string>& globs) {
    return matches(globs, id) || matches(globs, vector.id);
  };
  return (names(options.filters) || leads_to_match(options.filters, vector, id)) &&
         (options.excludes.empty() || !names(options.excludes));
}

std::vector<std::uint64_t> sizes_of(const Vector& vector) {
  return vector.sizes.empty() ? std::vector{default_size} : vector.sizes;
}

std::optional<std::string> client_limit(const Vector& vector, const Needs& needs, const Profile& profile) {
  if (profile.splits_only_puts && vector.part_size && !needs.puts)
    return "needs a GET that is split into ranges, and the client splits only PUTs";
  if (profile.ranged_only && needs.unranged_get) return "needs a GET with no range, and the client reads only ranges";
  if (profile.hides_buffers && needs.shapes_buffer) return "needs an adapter, since it is about the caller's buffer";
  return std::nullopt;
}

// What keeps a client's commands from making the vector's calls.
std::optional<std::string> command_obstacle(const Needs& needs, const vector::Commands& commands) {
  if (!commands.given()) return std::nullopt;
  if (needs.gets && commands.get.empty()) return "needs a get command";
  if (needs.puts && commands.put.empty()) return "needs a put command";
  if (needs.key_with_nul) return "needs an adapter, since no command can be given a NUL";
  return std::nullopt;
}

// The first S3 feature that the vector needs and the server lacks, or null.
const std::pair<const S3Feature, std::string>* lacking_feature(const Needs& needs, const Profile& profile) {
  for (const S3Feature& feature : needs.s3_features) {
    if (const auto found = profile.lacking_s3.find(feature); found != profile.lacking_s3.end()) return &*found;
  }
  return nullptr;
}

// A peer is not incomplete for lack of something that Core does not ask of it. Only get and put are required of an
// adapter, so a mandatory vector binds only a client that declares what it needs.
bool binds(const Vector& vector, const Needs& needs, const Profile& profile) {
  const auto* lacking = lacking_feature(needs, profile);
  return vector.mandatory && std::ranges::includes(profile.capabilities, needs.capabilities) &&
         !client_limit(vector, needs, profile) && (lacking == nullptr || lacking->first.is_needed_by_core());
}

std::optional<std::string> lab_obstacle(const LabNeed& need, const Lab& lab) {
  // With no fabric, a token names no device.
  const bool has_fabric = lab.options.fabric != FabricKind::none;
  switch (need.kind) {
    case LabNeed::Kind::nic_controls:
      if (!lab.nic) return "needs the emulated NIC's controls";
      break;
    case LabNeed::Kind::launched_server:
      if (!lab.options.endpoint.empty()) return "needs --launch, to restart the server";
      break;
    case LabNeed::Kind::other_node:
      if (lab.other_nodes.empty()) return "needs a second --endpoint";
      break;
    case LabNeed::Kind::core_dialect:
      if (!lab.binding->is_core()) return "needs a server that speaks Core";
      break;
    case LabNeed::Kind::any_device:
      if (lab.devices.empty()) return "needs an RDMA device";
      break;
    case LabNeed::Kind::device:
      if (has_fabric && need.device >= lab.devices.size()) return "needs a second RDMA device";
      break;
    case LabNeed::Kind::ipv6_gid:
      if (has_fabric && !lab.devices.at(need.device)->address(io::Family::ipv6)) return "needs an IPv6 GID";
      break;
  }
  return std::nullopt;
}

bool fits_link(const Vector& vector, const Lab& lab) {
  const bool on_infiniband = !lab.devices.empty() && lab.devices.front()->is_infiniband();
  return vector.link == vector::Link::any || (vector.link == vector::Link::infiniband) == on_infiniband;
}

std::optional<std::string> obstacle(const Vector& vector, const Needs& needs, const Lab& lab, const Profile& profile) {
  if (profile.lacks_memory) return profile.lacks_memory;
  if (!fits_link(vector, lab))
    return vector.link == vector::Link::roce ? "needs RoCE" : "needs InfiniBand, which --link infiniband emulates";
  for (const LabNeed& need : needs.lab) {
    if (auto why = lab_obstacle(need, lab)) return why;
  }
  if (auto why = why_forbidden(lab.options, vector.bucket)) return why;
  if (vector.past == vector::Limit::window && !profile.limits.contains(*vector.past))
    return "needs a limit to the size of a window, and the server showed none";
  // A server would refuse the Fence that such a vector is about.
  if (needs.ow1_token && needs.sends_fence && !profile.features.contains("fence")) return extension_not_offered;
  for (const std::string& capability : needs.capabilities) {
    if (profile.capabilities.contains(capability)) continue;
    if (lab.options.commands.given()) return "needs an adapter, for a capability that commands do not have";
    return fmt::format("needs the capability {}, which is not declared", capability);
  }
  if (auto why = client_limit(vector, needs, profile)) return why;
  if (auto why = command_obstacle(needs, lab.options.commands)) return why;
  if (const auto* lacking = lacking_feature(needs, profile)) return lacking->second;
  if (const auto cap = lab.options.access.max_size; cap && needs.largest_transfer > *cap)
    return "moves more in one request than --max-size";
  const bool remote = !lab.options.endpoint.empty() && !lab.nic;
  if (vector.disruptive && remote && !lab.options.disruptive) return "could stall a shared server: needs --disruptive";
  return std::nullopt;
}

bool disturbs_server(const Vector& vector, const Needs& needs) {
  // A client's case has a server to itself, and competes only for the machine.
  if (vector.role == Role::client) return vector.slow || needs.most_copies > 16;
  return vector.disruptive || vector.slow || needs.most_copies > 4 || needs.monopolizes_server ||
         (needs.breaks_transfer && vector.role == Role::server);
}

std::optional<std::string> dialect_obstacle(const Vector& vector, Form form, const wire::Binding& binding) {
  for (const std::string& rule : vector.rules) {
    if (auto why = binding.exemption(rule)) return why;
  }
  return form != Form::text && needs_of(vector).depends_on_form ? binding.why_no_ow1() : std::nullopt;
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
      const std::string id = case_id(vector, size, form);
      if (matches(filters, id) || leads_to_match(filters, vector, id)) return true;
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
    if (!is_selected(options, vector) || (options.filters.empty() && !fits_link(vector, lab))) continue;
    const bool required = std::ranges::find(options.require, vector.group()) != options.require.end();
    const std::string& feature = judge::find_rule(vector.rules.front())->feature;
    const bool offered = feature == "core" || profile.features.contains(feature);
    const std::size_t before = cases.size();
    const bool depends_on_form = needs_of(vector).depends_on_form;
    for (const Form form : vector.forms) {
      // A vector that sends no token runs once, on any fabric.
      if (!offered || (depends_on_form ? !profile.forms.contains(form) : form != vector.forms.front())) continue;
      for (const std::uint64_t size : sizes_of(vector)) {
        const std::string id = case_id(vector, size, form);
        if (!is_wanted(options, vector, id)) continue;
        const std::uint64_t learned =
            vector.past && profile.limits.contains(*vector.past) ? profile.limits.at(*vector.past) : 0;
        const std::uint64_t whole_size = size + (vector.past == vector::Limit::chunk ? learned : 0);
        const Needs needs = needs_of(vector, whole_size);
        const auto foreign = dialect_obstacle(vector, form, *lab.binding);
        cases.push_back({&vector, id, whole_size, form, binds(vector, needs, profile) || required,
                         disturbs_server(vector, needs), foreign ? foreign : obstacle(vector, needs, lab, profile),
                         learned});
      }
    }
    if (cases.size() > before) continue;
    // With no usable form at all, nothing shows that the peer can transfer.
    const bool mandatory = required || (vector.mandatory && feature == "core" && profile.forms.empty());
    cases.push_back({&vector, vector.id, 0, Form::text, mandatory, false, why_no_form(vector, lab)});
  }
  return cases;
}

std::optional<Case> plan_crossed(const Case& parent, const Vector& crossed, const std::string& id, const Lab& lab,
                                 const Profile& profile) {
  const Vector& written = parent.written != nullptr ? *parent.written : *parent.vector;
  const Needs needs = needs_of(crossed, parent.size);
  if (!is_wanted(lab.options, written, id) || obstacle(crossed, needs, lab, profile)) return std::nullopt;
  return Case{&crossed,       id,      parent.size, parent.form, false, disturbs_server(crossed, needs), std::nullopt,
              parent.learned, &written};
}

std::set<std::string> undeclared_capabilities(const std::vector<Case>& cases, const Profile& profile) {
  std::set<std::string> undeclared;
  for (const Case& which : cases) {
    if (which.skip != extension_not_offered) undeclared.merge(needs_of(*which.vector).capabilities);
  }
  std::erase_if(undeclared, [&](const std::string& capability) { return profile.capabilities.contains(capability); });
  return undeclared;
}

}  // namespace objwire::run
