#include <fmt/format.h>

#include <algorithm>

#include "vector/format.hpp"

namespace objwire::vector {
namespace {

constexpr std::string_view table_head = "| Field | Value | Default | Roles | Meaning |\n|---|---|---|---|---|\n";

std::string_view roles_text(Roles roles) {
  switch (roles) {
    case Roles::server: return "Server";
    case Roles::client: return "Client";
    case Roles::client_and_pair: return "Client, pair";
    case Roles::all: break;
  }
  return "All";
}

std::string link_to(std::string_view heading) {
  std::string anchor = trace::lower(std::string(heading));
  std::ranges::replace(anchor, ' ', '-');
  return fmt::format("[{}](#{})", heading, anchor);
}

std::string type_text(const Field& field) {
  switch (field.type) {
    case Field::Type::boolean: return "Boolean";
    case Field::Type::text: return "String";
    case Field::Type::label: return "Label";
    case Field::Type::integer: return "Integer";
    case Field::Type::count: return "Count";
    case Field::Type::size: return "Size";
    case Field::Type::choice: return fmt::format("`{}`", fmt::join(field.choices, "`, `"));
    case Field::Type::patch: return "Patch";
    case Field::Type::step: return "[Step](#verbs)";
    case Field::Type::object: break;
  }
  return link_to(field.members_table);
}

std::string value_text(const Field& field) {
  std::string text = type_text(field);
  if (field.least) text += ", at least " + limit_text(field, *field.least);
  if (field.most) text += ", at most " + limit_text(field, *field.most);
  if (field.shape == Field::Shape::list) text = "List: " + text;
  if (field.shape == Field::Shape::map) text = "By name: " + text;
  return field.may_be_empty ? text : text + ", not empty";
}

std::string table_row(const Field& field) {
  std::string usual = field.is_required ? "Required" : "";
  if (!field.default_value.empty()) usual = "`" + field.default_value + "`";
  return fmt::format("| `{}` | {} | {} | {} | {} |\n", field.name, value_text(field), usual, roles_text(field.roles),
                     field.meaning);
}

class TableWriter {
 public:
  std::string reference(const Format& format) {
    std::string text = "### Vector\n\n" + describe(format.vector);
    text += "### Verbs\n\n| Verb | Roles | Effect |\n|---|---|---|\n";
    for (const Format::Verb& verb : format.verbs)
      text += fmt::format("| [`{0}`](#{0}) | {1} | {2} |\n", verb.name, roles_text(verb.roles), verb.meaning);
    text += "\n";
    for (const Format::Verb& verb : format.verbs) text += fmt::format("### `{}`\n\n{}", verb.name, describe(verb));
    for (const auto& [heading, body] : sections_) text += fmt::format("### {}\n\n{}", heading, body);
    text.pop_back();
    return text;
  }

 private:
  std::string describe(const Format::Verb& verb) {
    Fields step;
    verb.step(step);
    const Field& value = *std::ranges::find(step.all(), verb.name, &Field::name);
    std::string text = value.members ? describe(value.members) : fmt::format("{}\n\n", value.meaning);
    if (text.empty()) text = "Its value is `{}`.\n\n";
    return text + fmt::format("Beside the verb: {}.\n\n", fmt::join(shared_tables(step), ", "));
  }

  // A table of an object's own fields, and links to those that it shares.
  std::string describe(const Declare& declare) {
    Fields fields;
    declare(fields);
    const std::string own = table(fields, "");
    const std::vector<std::string> links = shared_tables(fields);
    if (links.empty()) return own;
    return own + fmt::format("It takes the fields of: {}.\n\n", fmt::join(links, ", "));
  }

  std::vector<std::string> shared_tables(const Fields& fields) {
    std::vector<std::string> links;
    for (const Field& field : fields.all()) {
      if (field.table.empty() || std::ranges::count(links, link_to(field.table)) > 0) continue;
      links.push_back(link_to(field.table));
      if (std::string* body = new_section(field.table)) *body = table(fields, field.table);
    }
    return links;
  }

  std::string table(const Fields& fields, std::string_view heading) {
    std::string rows;
    for (const Field& field : fields.all()) {
      if (field.table != heading) continue;
      rows += table_row(field);
      if (!field.members) continue;
      if (std::string* body = new_section(field.members_table)) *body = describe(field.members);
    }
    return rows.empty() ? "" : fmt::format("{}{}\n", table_head, rows);
  }

  // Null if there is such a section already.
  std::string* new_section(std::string_view heading) {
    const auto has_heading = [&](const auto& section) { return section.first == heading; };
    return std::ranges::any_of(sections_, has_heading) ? nullptr : &sections_.emplace_back(heading, "").second;
  }

  std::deque<std::pair<std::string_view, std::string>> sections_;
};

}  // namespace

std::string field_tables(const Format& format) { return TableWriter().reference(format); }

}  // namespace objwire::vector
