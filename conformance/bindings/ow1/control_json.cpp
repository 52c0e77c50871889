// Messages and tokens from JSON, through a "later revision" of the built-in schemas.
#include <flatbuffers/idl.h>
#include <fmt/core.h>

#include <stdexcept>

#include "bindings/ow1/control.hpp"
#include "wire/resources.hpp"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

std::size_t next_field_id(const std::string& table) {
  const std::size_t last = table.rfind("(id: ");
  return last == std::string::npos ? 0 : std::stoul(table.substr(last + 5)) + 1;
}

// Nothing is required, each table ends in `later_field`, and each union in `Later`.
std::string later_revision(std::string_view path) {
  std::string schema(resource(path));
  constexpr std::string_view required = ", required";
  for (std::size_t at = 0; (at = schema.find(required, at)) != std::string::npos;) schema.erase(at, required.size());
  schema.insert(schema.find("\nunion "), "\ntable Later {}");
  for (std::size_t at = 0; (at = schema.find("\ntable ", at + 1)) != std::string::npos;) {
    const std::size_t end = schema.find('}', at);
    schema.insert(end, fmt::format("later_field: string (id: {});", next_field_id(schema.substr(at, end - at))));
  }
  const std::size_t last = schema.find_last_not_of(" \n", schema.find('}', schema.find("\nunion ")) - 1);
  return schema.insert(last + 1, schema[last] == ',' ? " Later = 200" : ", Later = 200");
}

std::string with_later_fields(std::string_view json) {
  std::string result;
  bool quoted = false;
  bool escaped = false;
  bool in_structs = false;  // A Read can never have more fields.
  for (const char c : json) {
    result += c;
    if (c == '"' && !escaped) quoted = !quoted;
    escaped = c == '\\' && !escaped;
    if (!quoted && (c == ']' || result.ends_with(R"("reads":)"))) in_structs = c != ']';
    if (c == '{' && !quoted && !in_structs) result += R"("later_field":"from a later revision",)";
  }
  return result;
}

std::string build(std::string_view schema_path, std::string_view json, bool unknown_fields) {
  flatbuffers::IDLOptions options;
  options.allow_non_utf8 = true;
  flatbuffers::Parser parser(options);
  if (!parser.Parse(later_revision(schema_path).c_str())) {
    throw std::logic_error("a built-in schema is broken: " + parser.error_);
  }
  if (!parser.ParseJson((unknown_fields ? with_later_fields(json) : std::string(json)).c_str())) {
    throw std::invalid_argument(printable(parser.error_));
  }
  return {reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()), parser.builder_.GetSize()};
}

// The JSON of a buffer's root table, or of the union's table that is its field `member`.
std::string print(std::string_view schema_path, const std::string& bytes, const std::string& member = "") {
  flatbuffers::IDLOptions options;
  options.strict_json = true;
  flatbuffers::Parser parser(options);
  if (!parser.Parse(std::string(resource(schema_path)).c_str())) {
    throw std::logic_error("a built-in schema is broken: " + parser.error_);
  }
  const std::vector<std::uint8_t> aligned(bytes.begin(), bytes.end());
  std::string text;
  const bool printed = member.empty()
                           ? flatbuffers::GenerateText(parser, aligned.data(), &text)
                           : flatbuffers::GenerateTextFromTable(parser, control::GetMessage(aligned.data())->body(),
                                                                "objwire.control." + member, &text);
  if (!printed) throw std::invalid_argument("a message holds text that is not UTF-8");
  return text;
}

}  // namespace

std::string to_json(const Token& token) {
  return print("schema/token.fbs", from_base64url(to_ow1(token).substr(ow1_prefix.size())).value_or(""));
}

std::string to_json(const control::BodyUnion& body) {
  return print("schema/control.fbs", encode_message(body).str(), EnumNameBody(body.type));
}

trace::Content message_from_json(std::string_view json, bool unknown_fields) {
  return trace::Content(build("schema/control.fbs", json, unknown_fields));
}

std::string ow1_from_json(std::string_view json, bool unknown_fields) {
  return std::string(ow1_prefix) + base64url(build("schema/token.fbs", json, unknown_fields));
}

}  // namespace objwire::wire
