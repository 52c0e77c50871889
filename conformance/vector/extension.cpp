#include "vector/extension.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "bindings/ow1/control.hpp"
#include "vector/reader.hpp"
#include "vector/vector.hpp"

namespace objwire::vector {
namespace {

constexpr std::uint64_t longest_body = 1 << 20;

std::string patch_in(Reader& reader, const std::string& field) {
  if (!reader.has(field)) return "{}";
  if (!reader.raw(field).is_object()) reader.fail(fmt::format("\"{}\" must be an object", field));
  return reader.raw(field).dump();
}

void parse_message(Reader& reader, Wording& wording) {
  reader.require("type");
  std::string type;
  reader.choose(
      "type", type,
      {"Hello", "Welcome", "Connect", "Connected", "Disconnect", "Disconnected", "Fence", "Fenced", "ReadBatch",
       "BatchDone", "OpenQueue", "QueueOpened", "CloseQueue", "QueueClosed", "Error", "Later", "NONE"});
  parse_patch(reader, wording, type);
}

}  // namespace

std::string Wording::applied_to(const std::string& table) const {
  auto result = nlohmann::json::parse(table);
  const auto changes = nlohmann::json::parse(patch);
  if (changes.contains("transport_type")) result.erase("transport");
  result.merge_patch(changes);
  return result.dump();
}

std::string Wording::message(const std::string& body) const {
  return type == "NONE" ? "{}" : fmt::format(R"({{"body_type":"{}","body":{}}})", type, applied_to(body));
}

void parse_patch(Reader& reader, Wording& wording, const std::string& type) {
  wording.type = type;
  wording.patch = patch_in(reader, "body");
  reader.read("later_fields", wording.later_fields);
  try {
    wire::message_from_json(wording.message("{}"));
  } catch (const std::invalid_argument& error) {
    reader.fail(fmt::format("\"body\" does not fit schema/control.fbs: {}", error.what()));
  }
}

void parse_control(Reader body, Step& step) {
  ExtensionSpec& spec = step.extension;
  parse_message(body, spec.wording);
  body.read("session", spec.session);
  body.read("connection", spec.connection);
  body.read("device", step.window.device);
  body.read("ipv6", step.window.ipv6);
  body.read("headers", step.headers);
  body.read("length", spec.length);
  body.read("identifier", spec.identifier);
  body.choose("hash", spec.hash, {"right", "unsigned", "of-other-body"});
  body.choose("signing", step.signing, {"valid", "token-unsigned", "wrong", "unknown-key", "expired", "anonymous"});
  if (spec.length > longest_body) body.fail("length is at most 1MiB");
  if (!spec.identifier.empty() && spec.identifier.size() != 4) body.fail("an identifier has four characters");
  body.finish();
}

void parse_ow1(Reader& body, Step& step) {
  ExtensionSpec& spec = step.extension;
  spec.wording.patch = patch_in(body, "ow1");
  body.read("later_fields", spec.wording.later_fields);
  body.read("session", spec.session);
  body.read("connection", spec.connection);
  body.read("resend", spec.resend);
  body.read("past_window", spec.past_window);
  body.read("guard", spec.guard);
  if (!body.has("ow1")) return;
  try {
    wire::ow1_from_json(spec.wording.applied_to(R"({"transport_type":"DcTarget","transport":{}})"));
  } catch (const std::invalid_argument& error) {
    body.fail(fmt::format("\"ow1\" does not fit schema/token.fbs: {}", error.what()));
  }
}

void parse_extension_fault(Reader& reader, HttpFault& fault) {
  reader.choose(
      "error", fault.error,
      {"malformed", "unsupported", "unknown-session", "over-limit", "spent", "expired", "connection-lost", "fenced"});
  if (!reader.has("message")) return;
  Reader message = reader.object("message");
  parse_message(message, fault.message.emplace());
  message.finish();
}

}  // namespace objwire::vector
