#include <algorithm>
#include <nlohmann/json.hpp>

#include "vector/format.hpp"

namespace objwire::vector {
namespace {

using Schema = nlohmann::json;

class SchemaWriter {
 public:
  Schema file(const Format& format) {
    definitions_["size"] = Schema::parse(R"json({"oneOf": [
        {"type": "integer", "minimum": 0},
        {"type": "string", "pattern": "^(0x[0-9a-fA-F]+|[0-9]+)(KiB|MiB|GiB)?([+-][0-9]+)?$"}]})json");
    Schema steps = Schema::array();
    for (const Format::Verb& verb : format.verbs) steps.push_back(object(verb.step));
    definitions_["step"]["oneOf"] = steps;
    definitions_["vector"] = object(format.vector);
    return {{"$schema", "http://json-schema.org/draft-07/schema#"},
            {"$comment", "This file is generated. README.md says how."},
            {"title", "A file of objwire scenario vectors"},
            {"description",
             "README.md explains each field. The objwire program also checks which role may use it, and that labels "
             "and rules exist."},
            {"type", "array"},
            {"items", reference("vector")},
            {"definitions", definitions_}};
  }

 private:
  static Schema reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }

  Schema define(std::string name, const Schema& schema) {
    std::ranges::replace(name, ' ', '-');
    name = trace::lower(name);
    while (definitions_.contains(name) && definitions_[name] != schema) name += "-other";
    definitions_[name] = schema;
    return reference(name);
  }

  Schema object(const Declare& declare) {
    Fields fields;
    declare(fields);
    Schema schema{{"type", "object"}, {"additionalProperties", false}, {"properties", Schema::object()}};
    for (const Field& field : fields.all()) {
      const std::string name(field.name);
      Schema& slot = schema["properties"][name];
      if (!slot.is_null()) {  // The name has another type in another role.
        slot = {{"anyOf", Schema::array({slot, property(field)})}};
      } else {
        slot = property(field);
      }
      if (field.is_required) schema["required"].push_back(name);
    }
    return schema;
  }

  Schema property(const Field& field) {
    Schema schema = value(field);
    if (field.shape == Field::Shape::list) schema = {{"type", "array"}, {"items", schema}};
    if (field.shape == Field::Shape::map) schema = {{"type", "object"}, {"additionalProperties", schema}};
    if (!field.may_be_empty) schema[field.shape == Field::Shape::list ? "minItems" : "minLength"] = 1;
    // Draft 7 ignores whatever stands beside a reference.
    if (schema.contains("$ref")) schema = {{"allOf", Schema::array({schema})}};
    schema["description"] = field.meaning;
    if (!field.default_value.empty()) schema["default"] = Schema::parse(field.default_value);
    if (field.table.empty()) return schema;
    return define(std::string(field.table) + "." + std::string(field.name), schema);
  }

  Schema value(const Field& field) {
    Schema schema;
    switch (field.type) {
      case Field::Type::boolean: schema["type"] = "boolean"; break;
      case Field::Type::text:
      case Field::Type::label: schema["type"] = "string"; break;
      case Field::Type::integer: schema["type"] = "integer"; break;
      case Field::Type::count: schema = {{"type", "integer"}, {"minimum", 0}, {"maximum", largest_count}}; break;
      case Field::Type::size: schema["allOf"] = Schema::array({reference("size")}); break;
      case Field::Type::choice: schema["enum"] = field.choices; break;
      case Field::Type::patch: schema["type"] = "object"; break;
      case Field::Type::step: return reference("step");
      case Field::Type::object:
        schema = object(field.members);
        return field.members_table.empty() ? schema : define(std::string(field.members_table), schema);
    }
    if (field.least) schema["minimum"] = *field.least;
    if (field.most) schema["maximum"] = *field.most;
    if (!field.pattern.empty()) schema["pattern"] = field.pattern;
    return schema;
  }

  Schema definitions_;
};

}  // namespace

std::string json_schema(const Format& format) { return SchemaWriter().file(format).dump(2) + "\n"; }

}  // namespace objwire::vector
