#include "vector/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "wire/text.hpp"

namespace objwire::vector {
namespace {

using Type = Field::Type;
using Shape = Field::Shape;

template <class Number>
Field& with_default(Field& field, Number value) {
  if (value != 0) field.default_value = std::to_string(value);
  return field;
}

Field& with_default_text(Field& field, const std::string& value) {
  if (!value.empty()) field.default_value = '"' + value + '"';
  return field;
}

std::vector<std::uint64_t> numbers_in(Reader& reader, const Field& field) {
  const std::string name(field.name);
  std::vector<std::uint64_t> numbers;
  if (field.shape == Shape::list) {
    reader.read(name, numbers);
  } else if (field.type == Type::integer) {
    std::int64_t value = 0;
    reader.read(name, value);
    numbers.push_back(std::max<std::int64_t>(value, 0));
  } else {
    reader.read(name, numbers.emplace_back());
  }
  return numbers;
}

void check_limits(Reader& reader, const Field& field) {
  const std::string name(field.name);
  if (!field.may_be_empty) {
    const nlohmann::json& value = reader.raw(name);
    if (value.is_string() ? value.get<std::string>().empty() : value.empty())
      reader.fail(fmt::format("\"{}\" cannot be empty", name), name);
  }
  if (!field.least && !field.most) return;
  for (const std::uint64_t number : numbers_in(reader, field)) {
    if (field.least && number < *field.least)
      reader.fail(fmt::format("\"{}\" must be at least {}", name, limit_text(field, *field.least)), name);
    if (field.most && number > *field.most)
      reader.fail(fmt::format("\"{}\" is at most {}", name, limit_text(field, *field.most)), name);
  }
}

}  // namespace

bool includes(Roles roles, Role role) {
  switch (roles) {
    case Roles::server: return role == Role::server;
    case Roles::client: return role == Role::client;
    case Roles::client_and_pair: return role != Role::server;
    case Roles::all: break;
  }
  return true;
}

void require_label(const Reader& reader, const Scope& scope, const std::string& label) {
  if (label.empty() || std::ranges::find(scope.labels, label) != scope.labels.end()) return;
  reader.fail(
      fmt::format("no earlier step is called \"{}\"{}", wire::printable(label), suggestion(label, scope.labels)),
      label);
}

std::string limit_text(const Field& field, std::uint64_t limit) {
  if (field.type != Type::count && limit != 0) {
    if (limit % (1 << 30) == 0) return fmt::format("{}GiB", limit >> 30);
    if (limit % (1 << 20) == 0) return fmt::format("{}MiB", limit >> 20);
  }
  return std::to_string(limit);
}

Field& Field::only(Roles allowed) {
  roles = allowed;
  return *this;
}

Field& Field::required() {
  is_required = true;
  default_value.clear();
  return *this;
}

Field& Field::not_empty() {
  may_be_empty = false;
  return *this;
}

Field& Field::at_least(std::uint64_t limit) {
  least = limit;
  return *this;
}

Field& Field::at_most(std::uint64_t limit) {
  most = limit;
  return *this;
}

Field& Field::matching(std::string_view expression) {
  pattern = expression;
  return *this;
}

Field& Fields::add(std::string_view name, Type type, Shape shape, std::string_view meaning, ReadAction action) {
  return fields_.emplace_back(Field{name, meaning, type, shape, std::move(action)});
}

template <class T>
Field& Fields::bind(std::string_view name, Type type, Shape shape, T& value, std::string_view meaning) {
  return add(name, type, shape, meaning,
             [name, &value](Reader& reader, Scope&) { reader.read(std::string(name), value); });
}

Field& Fields::add(std::string_view name, bool& value, std::string_view meaning) {
  Field& field = bind(name, Type::boolean, Shape::one, value, meaning);
  if (value) field.default_value = "true";
  return field;
}

Field& Fields::add(std::string_view name, std::string& value, std::string_view meaning) {
  return with_default_text(bind(name, Type::text, Shape::one, value, meaning), value);
}

Field& Fields::add(std::string_view name, std::int64_t& value, std::string_view meaning) {
  return with_default(bind(name, Type::integer, Shape::one, value, meaning), value);
}

Field& Fields::add(std::string_view name, unsigned& value, std::string_view meaning) {
  return with_default(bind(name, Type::count, Shape::one, value, meaning), value);
}

Field& Fields::add(std::string_view name, std::uint64_t& value, std::string_view meaning) {
  return with_default(bind(name, Type::size, Shape::one, value, meaning), value);
}

Field& Fields::add(std::string_view name, std::optional<std::string>& value, std::string_view meaning) {
  return bind(name, Type::text, Shape::one, value, meaning);
}

Field& Fields::add(std::string_view name, std::optional<unsigned>& value, std::string_view meaning) {
  return bind(name, Type::count, Shape::one, value, meaning);
}

Field& Fields::add(std::string_view name, std::optional<std::uint64_t>& value, std::string_view meaning) {
  return bind(name, Type::size, Shape::one, value, meaning);
}

Field& Fields::add(std::string_view name, std::vector<std::string>& values, std::string_view meaning) {
  return bind(name, Type::text, Shape::list, values, meaning);
}

Field& Fields::add(std::string_view name, std::vector<std::uint64_t>& values, std::string_view meaning) {
  return bind(name, Type::size, Shape::list, values, meaning);
}

Field& Fields::add(std::string_view name, std::map<std::string, std::string>& values, std::string_view meaning) {
  return add(name, Type::text, Shape::map, meaning, [name, &values](Reader& reader, Scope&) {
    Reader inner = reader.object(std::string(name));
    for (const std::string& key : inner.fields()) inner.read(key, values[key]);
  });
}

Field& Fields::add(std::string_view name, trace::Headers& headers, std::string_view meaning) {
  return bind(name, Type::text, Shape::map, headers, meaning);
}

Field& Fields::label(std::string_view name, std::string& value, std::string_view meaning) {
  // A default has to name a step too, so this is checked even if the field is absent.
  then([&value](Reader& reader, Scope& scope) { require_label(reader, scope, value); });
  return with_default_text(bind(name, Type::label, Shape::one, value, meaning), value);
}

Field& Fields::patch(std::string_view name, std::string& json, std::string_view meaning) {
  return add(name, Type::patch, Shape::one, meaning, [name, &json](Reader& reader, Scope&) {
    const nlohmann::json& value = reader.raw(std::string(name));
    if (!value.is_object()) reader.fail(fmt::format("\"{}\" must be an object", name), std::string(name));
    json = value.dump();
  });
}

Field& Fields::choose(std::string_view name, const Names& names, std::string_view meaning,
                      const std::function<void(std::size_t)>& take) {
  Field& field = add(name, Type::choice, Shape::one, meaning, nullptr);
  field.choices = names;
  field.read = [&field, take](Reader& reader, Scope&) {
    const std::string key(field.name);
    std::string text;
    reader.read(key, text);
    take(reader.position(key, text, field.choices));
  };
  return field;
}

Field& Fields::choice(std::string_view name, std::string& value, const Names& names, std::string_view meaning) {
  Field& field = choose(name, names, meaning, [&value, names](std::size_t index) { value = names[index]; });
  return with_default_text(field, value);
}

Field& Fields::nested(std::string_view name, Shape shape, std::string_view meaning, const Declare& bind_members) {
  Field& field = add(name, Type::object, shape, meaning, [name, shape, bind_members](Reader& reader, Scope& scope) {
    const std::string key(name);
    for (Reader& item : shape == Shape::list ? reader.objects(key) : std::vector<Reader>{reader.object(key)}) {
      Fields inner;
      bind_members(inner);
      inner.read(item, scope);
    }
  });
  field.members = bind_members;
  return field;
}

void Fields::shared(std::string_view table, const std::function<void()>& declare) {
  const std::size_t first = fields_.size();
  declare();
  for (std::size_t index = first; index < fields_.size(); ++index) {
    if (fields_[index].table.empty()) fields_[index].table = table;
  }
}

void Fields::read(Reader& reader, Scope& scope) const {
  // The reader learns the names first, so that it takes none of them for a misspelling of a required one.
  for (const Field& field : fields_) {
    if (field.roles == Roles::all) reader.has(std::string(field.name));
  }
  for (const Field& field : fields_) {
    if (field.is_required) reader.require(std::string(field.name));
  }
  for (const Field& field : fields_) {
    if (!includes(field.roles, scope.role) || !reader.has(std::string(field.name))) continue;
    field.read(reader, scope);
    check_limits(reader, field);
  }
  reader.finish();
  for (const ReadAction& action : actions_) action(reader, scope);
}

}  // namespace objwire::vector
