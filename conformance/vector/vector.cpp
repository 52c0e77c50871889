#include "vector/vector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "judge/rules.hpp"
#include "vector/steps.hpp"
#include "wire/resources.hpp"
#include "wire/text.hpp"

namespace objwire::vector {
namespace {

const std::vector<std::string> roles{"server", "client", "pair"};
const std::vector<std::string> forms{"text", "ow1", "rc"};
const std::vector<std::string> groups{"token",    "registration", "transfer",     "range",  "multipart",
                                      "checksum", "auth",         "invalidation", "errors", "concurrency",
                                      "fallback", "multipath",    "control",      "batch",  "queue"};
const std::vector<std::string> capabilities{
    "byte_count", "path",         "status",      "range",           "part_number", "version_id",
    "headers",    "part_size",    "fallback",    "forbid_fallback", "deadline",    "cancel",
    "concurrent", "registration", "credentials", "failover",        "linearizable"};
const std::vector<std::string> server_outcomes{
    "rdma",    "declined",  "ignored",         "busy",        "refused",         "failed",     "lost",
    "ok",      "any",       "welcome",         "connected",   "disconnected",    "clean",      "pending",
    "unknown", "malformed", "unknown-message", "unsupported", "unknown-session", "over-limit", "unreachable",
    "spent",   "expired",   "connection-lost", "fenced",      "other",           "opened",     "closed",
    "ended",   "silent"};
const std::vector<std::string> client_outcomes{"rdma",      "http",       "completed",     "failed",
                                               "cancelled", "timed_out",  "declined",      "any",
                                               "text",      "fence-kept", "fence-unclean", "short"};

void check_labels(const Reader& reader, const Vector& vector) {
  std::vector<std::string> labels;
  for (const Step* step : vector.all_steps()) {
    for (const std::string* used :
         {&step->target, &step->version, &step->if_match, &step->if_none_match, &step->window.reuse,
          &step->extension.session, &step->extension.connection, &step->extension.resend}) {
      if (used->empty() || std::ranges::find(labels, *used) != labels.end()) continue;
      reader.fail(fmt::format("no earlier step is called \"{}\"{}", wire::printable(*used), suggestion(*used, labels)),
                  *used);
    }
    for (const ObjectSpec& object : step->reading.objects) {
      for (const std::string* used : {&object.version, &object.if_match}) {
        if (!used->empty()) reader.position("objects", *used, labels);
      }
    }
    labels.push_back(step->label);
  }
  for (const auto& entry : vector.expect) reader.position("expect", entry.first, labels);
}

void parse_expectations(Reader reader, Vector& vector) {
  for (const std::string& label : reader.fields()) {
    Reader one = reader.object(label);
    one.require("one_of");
    one.read("one_of", vector.expect[label]);
    if (vector.expect[label].empty()) one.fail("\"one_of\" must name at least one outcome", "one_of");
    for (const std::string& outcome : vector.expect[label]) {
      one.position("one_of", outcome, vector.role == Role::server ? server_outcomes : client_outcomes);
    }
    one.finish();
  }
}

Vector parse_vector(Reader& reader) {
  Vector vector;
  const auto required = {"id", "role", "note", "rules", "steps"};
  // So that none of them is taken for a slip of another.
  for (const char* field : required) reader.has(field);
  for (const char* field : required) reader.require(field);
  reader.read("id", vector.id);
  if (vector.id.find('.') == std::string::npos ||
      vector.id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string::npos) {
    reader.fail("an id is GROUP.NAME, in lower-case letters, digits and hyphens", vector.id);
  }
  reader.rename(vector.id);
  reader.position("the id's group", vector.group(), groups);
  reader.choose("role", vector.role, roles);
  reader.read("note", vector.note);
  reader.read("rules", vector.rules);
  std::vector<std::string> known;
  for (const judge::Rule& rule : judge::rules()) known.push_back(rule.id);
  for (const std::string& rule : vector.rules) reader.position("rules", rule, known);
  if (vector.rules.empty()) reader.fail("a vector must cite at least one rule");

  reader.read("mandatory", vector.mandatory);
  reader.read("slow", vector.slow);
  reader.read("disruptive", vector.disruptive);
  reader.read("sizes", vector.sizes);
  for (const std::uint64_t size : vector.sizes) require_size(reader, "sizes", size);
  reader.read("needs", vector.needs);
  for (const std::string& need : vector.needs) {
    if (!need.starts_with("checksum:")) reader.position("needs", need, capabilities);
  }
  std::vector<std::string> named = forms;
  reader.read("forms", named);
  for (const std::string& form : named)
    vector.forms.push_back(static_cast<Form>(reader.position("forms", form, forms)));
  if (vector.role == Role::client) reader.read("server", vector.server);
  if (vector.role != Role::server) {
    reader.read("cold", vector.cold);
    reader.read("forbid_fallback", vector.forbid_fallback);
    reader.read("part_size", vector.part_size);
  }
  for (Reader& step : reader.objects("steps")) vector.steps.push_back(parse_step(step, vector.role));
  // Only an ow1 token can carry a batch or a queue.
  if (std::ranges::any_of(vector.all_steps(), &Step::is_reading)) std::erase(vector.forms, Form::text);
  if (vector.steps.empty() || vector.forms.empty()) reader.fail("a vector needs at least one step and one form");
  if (reader.has("expect")) parse_expectations(reader.object("expect"), vector);
  reader.finish();
  check_labels(reader, vector);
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

std::string_view name(Role role) { return roles.at(static_cast<int>(role)); }
std::string_view name(Form form) { return forms.at(static_cast<int>(form)); }

std::vector<const Step*> Vector::all_steps() const {
  std::vector<const Step*> all;
  for (const Step& step : steps) {
    all.push_back(&step);
    for (const Step& child : step.children) all.push_back(&child);
  }
  return all;
}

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
  for (const std::string& folder : folders) std::ranges::move(load_folder(folder), std::back_inserter(vectors));
  std::set<std::pair<Role, std::string>> seen;
  for (const Vector& vector : vectors) {
    if (!seen.emplace(vector.role, vector.id).second) {
      throw BrokenVector(fmt::format("two {} vectors have the id {}", name(vector.role), vector.id));
    }
  }
  return vectors;
}

}  // namespace objwire::vector
