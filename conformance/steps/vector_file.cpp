#include "steps/vector_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "judge/rules.hpp"
#include "steps/step.hpp"
#include "wire/resources.hpp"

namespace objwire::vector {
namespace {

using Type = Field::Type;
using Shape = Field::Shape;

const std::vector<std::string> groups{"token",   "registration", "transfer", "range",       "multipart", "checksum",
                                      "auth",    "invalidation", "errors",   "concurrency", "fallback",  "multipath",
                                      "control", "batch",        "queue",    "crossing",    "explore"};
const std::vector<std::string> capabilities{
    "byte_count", "path",         "status",      "range",           "part_number",     "version_id",
    "headers",    "part_size",    "fallback",    "forbid_fallback", "deadline",        "cancel",
    "concurrent", "registration", "credentials", "failover",        "linearizable",    "region",
    "https",      "encryption",   "retention",   "reports_etag",    "reports_version", "remap"};
const std::vector<std::string> server_outcomes{
    "rdma",    "declined",  "ignored",         "busy",        "refused",         "failed",     "lost",
    "ok",      "any",       "welcome",         "connected",   "disconnected",    "clean",      "pending",
    "unknown", "malformed", "unknown-message", "unsupported", "unknown-session", "over-limit", "unreachable",
    "spent",   "expired",   "connection-lost", "fenced",      "other",           "opened",     "closed",
    "ended",   "silent"};
const std::vector<std::string> client_outcomes{"rdma",      "http",       "completed",     "failed",
                                               "cancelled", "timed_out",  "declined",      "any",
                                               "text",      "fence-kept", "fence-unclean", "short"};

void declare_identity(Fields& fields, Vector& vector) {
  const auto read_id = [&vector](Reader& reader, Scope&) {
    reader.read("id", vector.id);
    if (vector.id.find('.') == std::string::npos ||
        vector.id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string::npos) {
      reader.fail("an id is GROUP.NAME, in lower-case letters, digits and hyphens", vector.id);
    }
    reader.rename(vector.id);
    reader.position("the id's group", vector.group(), groups);
  };
  fields
      .add("id", Type::text, Shape::one,
           "`GROUP.NAME`, unique in its role. A case's id adds `/SIZE` and, unless it is `text`, `/FORM`.", read_id)
      .required()
      .matching(R"(^[a-z]+\.[a-z0-9.-]+$)");

  // The role decides which of the later fields exist.
  Field& role = fields.choice("role", vector.role, role_names, "What is under test.").required();
  role.read = [&vector, read_choice = role.read](Reader& reader, Scope& scope) {
    read_choice(reader, scope);
    scope.role = vector.role;
  };

  const auto read_rules = [&vector](Reader& reader, Scope&) {
    reader.read("rules", vector.rules);
    Names known;
    for (const judge::Rule& rule : judge::rules()) known.push_back(rule.id);
    for (const std::string& rule : vector.rules) reader.position("rules", rule, known);
    if (vector.rules.empty()) reader.fail("a vector must cite at least one rule");
  };
  fields
      .add("rules", Type::text, Shape::list,
           "The rules that it exercises. It runs only if the first one's feature is offered.", read_rules)
      .required()
      .not_empty()
      .matching("^[A-Z]+-[0-9]+$");
  fields.add("note", vector.note, "The bug that it guards against.").required();
}

void declare_cases(Fields& fields, Vector& vector) {
  fields
      .add("sizes", vector.sizes,
           "One case for each. It is the size of every step that gives none. Without it, that is 100,000.")
      .at_most(largest_payload);
  const auto read_forms = [&vector](Reader& reader, Scope&) {
    Names named;
    reader.read("forms", named);
    vector.forms.clear();
    for (const std::string& form : named)
      vector.forms.push_back(static_cast<Form>(reader.position("forms", form, form_names)));
  };
  Field& forms = fields.add("forms", Type::choice, Shape::list,
                            "One case for each that the peers offer, of all three by default. `text` and `ow1` use DC.",
                            read_forms);
  forms.not_empty().choices = form_names;
  fields.add("mandatory", vector.mandatory, "Skipping it makes the run incomplete.");
  fields.add("slow", vector.slow, "It runs only with `--slow`.");
  fields.add("disruptive", vector.disruptive, "On a remote endpoint, it runs only with `--disruptive`.");
  fields.add("needs", vector.needs,
             "[Capabilities](../spec/adapter.md#capabilities) beyond those that its steps imply, or `linearizable`.");
  fields.then([&vector](Reader& reader, Scope&) {
    for (const std::string& need : vector.needs) {
      if (!need.starts_with("checksum:")) reader.position("needs", need, capabilities);
    }
  });
}

void declare_settings(Fields& fields, Vector& vector) {
  fields.choice("link", vector.link, {"any", "roce", "infiniband"},
                "It runs only on this link layer. On the other it is left out, unless a filter names it.");
  fields.add("server", vector.server, "A legal variant of the suite's server, from `objwire mutants --legal`.")
      .only(Roles::client);
  fields.add("cold", vector.cold, "No GET proves the endpoint's support before the first PUT.")
      .only(Roles::client_and_pair);
  fields.add("forbid_fallback", vector.forbid_fallback, "The client is told not to fall back to HTTP.")
      .only(Roles::client_and_pair);
  fields.add("part_size", vector.part_size, "The client is told to split transfers into parts of this size.")
      .only(Roles::client_and_pair);
  fields.add("region", vector.region, "The client is given this region, and the suite's server demands it.")
      .only(Roles::client);
  fields
      .choice("certificate", vector.certificate, {"none", "trusted", "untrusted"},
              "The endpoint is HTTPS, and its certificate is or is not from the authority that the client is given.")
      .only(Roles::client);
}

void declare_server_settings(Fields& fields, Vector& vector) {
  fields
      .choice("bucket", vector.bucket, {"usual", "versioned", "public", "locked"},
              "The case gets a bucket of its own, which keeps versions, lets anyone read, or has Object Lock.")
      .only(Roles::server);
  fields
      .choice("past", vector.past, limit_names,
              "A [limit of the server](#limits), which is added to the case's size, to each `times` inside "
              "`together`, or to each window's `size`.")
      .only(Roles::server);
}

void declare_expectation(Fields& fields, Names& outcomes) {
  const auto read_outcomes = [&outcomes](Reader& reader, Scope& scope) {
    reader.read("one_of", outcomes);
    if (outcomes.empty()) reader.fail("\"one_of\" must name at least one outcome", "one_of");
    for (const std::string& outcome : outcomes)
      reader.position("one_of", outcome, scope.role == Role::server ? server_outcomes : client_outcomes);
  };
  fields
      .add("one_of", Type::text, Shape::list, "The step must end with one of these [outcomes](#outcomes).",
           read_outcomes)
      .required()
      .not_empty();
}

void declare_scenario(Fields& fields, Vector& vector) {
  const auto read_steps = [&vector](Reader& reader, Scope& scope) {
    vector.steps = run::read_steps(reader, "steps", scope);
    vector.step_count = vector.steps.size();
    if (run::needs_of(vector).ow1_token) std::erase(vector.forms, Form::text);
    if (vector.steps.empty() || vector.forms.empty()) reader.fail("a vector needs at least one step and one form");
  };
  fields.add("steps", Type::step, Shape::list, "What happens, in order.", read_steps).required().not_empty();

  const auto read_expectations = [&vector](Reader& reader, Scope& scope) {
    Reader by_label = reader.object("expect");
    for (const std::string& label : by_label.fields()) {
      reader.position("expect", label, scope.labels);
      Reader one = by_label.object(label);
      Fields expectation;
      declare_expectation(expectation, vector.expect[label]);
      expectation.read(one, scope);
    }
  };
  Field& expect = fields.add("expect", Type::object, Shape::map, "For each label, the outcomes that the case is about.",
                             read_expectations);
  expect.members_table = "Expectation";
  expect.members = [](Fields& expectation) {
    static Names sample;
    declare_expectation(expectation, sample);
  };
}

void declare_crossing(Fields& fields, Vector& vector) {
  fields.label(
      "cross", vector.cross,
      "The label of a `get` or `put`. More cases [strike each of its phases](#crossing) with each kind of fault.");
  fields.then([&vector](Reader& reader, Scope&) {
    if (vector.cross.empty()) return;
    if (vector.role == Role::pair) reader.fail("a pair's vector cannot use \"cross\"", "cross");
    const auto is_named = [&](const auto& step) { return step->label == vector.cross; };
    const auto named = std::ranges::find_if(vector.steps, is_named);
    const auto* step = named == vector.steps.end() ? nullptr : dynamic_cast<const run::RequestStep*>(named->get());
    using Kind = run::PendingRequest::Kind;
    if (step == nullptr || (step->kind() != Kind::get && step->kind() != Kind::put) || step->faults.any() ||
        std::ranges::count_if(vector.steps, is_named) > 1)
      reader.fail("\"cross\" must name one get or put, which has no fault and is not inside \"together\"", "cross");
    vector.source = reader.text();
  });
}

void declare_vector(Fields& fields, Vector& vector) {
  declare_identity(fields, vector);
  declare_cases(fields, vector);
  declare_settings(fields, vector);
  declare_server_settings(fields, vector);
  declare_scenario(fields, vector);
  declare_crossing(fields, vector);
}

Vector parse_vector(Reader& reader) {
  Vector vector{.forms = {Form::text, Form::ow1, Form::rc}};
  Fields fields;
  declare_vector(fields, vector);
  Scope scope;
  fields.read(reader, scope);
  return vector;
}

std::vector<Vector> load_folder(const std::string& folder) {
  namespace fs = std::filesystem;
  if (!fs::is_directory(folder)) throw BrokenVector(folder + ": this is not a folder of vectors");
  std::set<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.path().extension() == ".json") files.insert(entry.path());
  }
  if (files.empty()) throw BrokenVector(folder + ": there is no .json file here");
  std::vector<Vector> vectors;
  for (const fs::path& file : files) {
    std::ranges::move(parse(file.string(), read_file(file)), std::back_inserter(vectors));
  }
  return vectors;
}

}  // namespace

std::vector<Vector> parse(std::string_view file, std::string_view text) {
  const Document document(file, text);
  std::vector<Vector> vectors;
  for (Reader& reader : document.objects("vector")) vectors.push_back(parse_vector(reader));
  return vectors;
}

std::vector<Vector> load(const std::vector<std::string>& folders) {
  std::vector<Vector> vectors;
  for (const wire::Resource& file : wire::resources()) {
    if (file.path.starts_with("vectors/")) std::ranges::move(parse(file.path, file.text), std::back_inserter(vectors));
  }
  for (Vector& vector : vectors) vector.built_in = true;
  for (const std::string& folder : folders) std::ranges::move(load_folder(folder), std::back_inserter(vectors));
  // A later release may add a vector with an id that the user has already taken, and the user's file has to keep
  // working.
  std::set<std::pair<Role, std::string>> users;
  for (const Vector& vector : vectors) {
    if (!vector.built_in) users.emplace(vector.role, vector.id);
  }
  std::erase_if(
      vectors, [&](const Vector& one) { return one.built_in && !one.mandatory && users.contains({one.role, one.id}); });

  std::set<std::pair<Role, std::string>> seen;
  for (const Vector& vector : vectors) {
    if (!seen.emplace(vector.role, vector.id).second) {
      throw BrokenVector(fmt::format("two {} vectors have the id {}", name(vector.role), vector.id));
    }
  }
  return vectors;
}

Steps parse_steps(Role role, std::string_view list) {
  const Document document("the suite's own steps", fmt::format(R"({{"steps": {}}})", list));
  Reader reader = document.object();
  Scope scope{role};
  return run::read_steps(reader, "steps", scope);
}

Format file_format() {
  Format format{[sample = std::make_shared<Vector>()](Fields& fields) { declare_vector(fields, *sample); }};
  for (const run::Verb& verb : run::verbs()) {
    const auto declare = [&verb, sample = verb.make()](Fields& fields) { sample->declare_step(fields, verb.name); };
    format.verbs.push_back({verb.name, verb.roles, verb.meaning, declare});
  }
  return format;
}

}  // namespace objwire::vector
