// Control messages and typed errors: spec/control.md, spec/hello.md and spec/ow1.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bindings/cuobject/token.hpp"
#include "control_generated.h"
#include "trace/message.hpp"

namespace objwire::wire {

inline constexpr std::string_view control_path = "/.objwire/1";
inline constexpr std::string_view control_content_type = "application/vnd.objwire.control";
inline constexpr std::string_view instance_header = "x-amz-rdma-instance";
inline constexpr std::string_view error_header = "x-amz-rdma-error";
/// The value of Content-MD5 on a PUT with an ow1 token.
inline constexpr std::string_view put_guard = "rdma-payload";
inline constexpr std::uint16_t protocol_version = 1;
inline constexpr std::size_t largest_message = 65536;
inline constexpr std::uint32_t most_segments = 16;
inline constexpr const char* known_features[] = {"hello", "token", "rc", "fence", "batch", "queue"};
/// The characters of base64url, and of the names of sessions and instances.
inline constexpr std::string_view name_characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

bool is_session_name(std::string_view name);
bool is_sequence(std::uint64_t number);

enum class MessageKind { valid, unknown, malformed };

struct ParsedMessage {
  MessageKind kind = MessageKind::malformed;
  control::BodyUnion body;  // Empty unless valid: `body.AsHello()` and its like are null for any other type.
  std::string problem;      // Otherwise what is wrong.
};

ParsedMessage parse_message(const trace::Content& bytes);
/// Writes what it is given, valid or not.
trace::Content encode_message(const control::BodyUnion& body);

/// Wraps a HelloT, a WelcomeT and so on.
template <class Table>
control::BodyUnion make_body(Table table) {
  control::BodyUnion body;
  body.Set(std::move(table));
  return body;
}

/// From the FlatBuffers JSON of a Message or a Token, which may break limits and leave out required fields. Either
/// union also has the member `Later`, an empty table that no reader knows. With `unknown_fields`, every table gets a
/// field that no reader knows. These throw std::invalid_argument if the JSON does not fit the schema.
trace::Content message_from_json(std::string_view json, bool unknown_fields = false);
std::string ow1_from_json(std::string_view json, bool unknown_fields = false);

/// The FlatBuffers JSON of a token, and of a message's body.
std::string to_json(const Token& token);
std::string to_json(const control::BodyUnion& body);

/// With its payload hash, but with no Host and no signature yet. An empty `instance` is left out.
trace::Request control_request(trace::Content message, std::string_view instance = "");
/// With status 200, or that of the Error's code.
trace::Response control_answer(const control::BodyUnion& body);
trace::Response control_error(control::ErrorCode code, std::string_view message = "");
/// The status that spec/control.md or spec/batch.md gives an Error.
unsigned control_status(control::ErrorCode code);
bool has_control_type(const trace::Response& response);
/// The message of a control answer; malformed for any other response.
ParsedMessage answer_of(const trace::Response& response);

/// Whether a Welcome names the feature and all that it needs.
bool offers_feature(const control::WelcomeT& welcome, std::string_view feature);
bool offers_transport(const control::WelcomeT& welcome, std::string_view transport);

QueuePairAddress from_message(const control::QueuePairT& queue_pair);
std::unique_ptr<control::QueuePairT> to_message(const QueuePairAddress& address);
/// Why a Connected does not agree with its Connect, or nothing. Only a session can tell whether its number is new.
std::optional<std::string> disagreement(const control::ConnectT& connect, const control::ConnectedT& connected);

/// The code as `x-amz-rdma-error` spells it.
std::string error_name(control::ErrorCode code);
/// The response that spec/ow1.md gives an object request for this code.
trace::Response typed_error(control::ErrorCode code, std::string_view message = "");
/// The error code on which a client should act.
std::optional<control::ErrorCode> typed_error_of(const trace::Response& response);

bool has_guard(const trace::Request& request);
bool is_guard_refusal(const trace::Request& request, const trace::Response& response);

}  // namespace objwire::wire
