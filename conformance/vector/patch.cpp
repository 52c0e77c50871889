#include "vector/patch.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "bindings/ow1/control.hpp"

namespace objwire::vector {
namespace {

std::string message_json(const MessageSpec& message, const std::string& body) {
  if (message.type == "NONE") return "{}";
  return fmt::format(R"({{"body_type":"{}","body":{}}})", message.type, message.patch.applied_to(body));
}

}  // namespace

std::string Patch::applied_to(const std::string& table) const {
  auto result = nlohmann::json::parse(table);
  const auto changes = nlohmann::json::parse(json);
  if (changes.contains("transport_type")) result.erase("transport");
  result.merge_patch(changes);
  return result.dump();
}

void MessageSpec::declare(Fields& fields) {
  const Names types{"Hello",      "Welcome",     "Connect",   "Connected", "Disconnect", "Disconnected",
                    "Fence",      "Fenced",      "ReadBatch", "BatchDone", "OpenQueue",  "QueueOpened",
                    "CloseQueue", "QueueClosed", "Error",     "Later",     "NONE"};
  fields.choice("type", type, types, "The message. `Later` is one that no reader knows, and `NONE` has no body.")
      .required();
  fields.patch("body", patch.json, "Changes to the message that would otherwise be sent.");
  fields.add("later_fields", patch.later_fields, "Every table also gets a field that no reader knows.");
  fields.then([this](Reader& reader, Scope&) { check(reader); });
}

void MessageSpec::check(const Reader& reader) const {
  try {
    wire::message_from_json(message_json(*this, "{}"));
  } catch (const std::invalid_argument& error) {
    reader.fail(fmt::format("\"body\" does not fit schema/control.fbs: {}", error.what()));
  }
}

trace::Content MessageSpec::encode(const std::string& body) const {
  return wire::message_from_json(message_json(*this, body), patch.later_fields);
}

}  // namespace objwire::vector
