#include "bindings/ow1/control.hpp"

#include <algorithm>
#include <bit>

#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/reads.hpp"
#include "wire/s3.hpp"
#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

using control::ErrorCode;

bool within(std::uint64_t value, std::uint64_t least, std::uint64_t most) { return value >= least && value <= most; }

bool is_name(std::string_view name, std::size_t shortest) {
  return within(name.size(), shortest, 64) && name.find_first_not_of(name_characters) == std::string_view::npos;
}

bool is_list(const std::vector<std::string>& names, std::size_t fewest) {
  return within(names.size(), fewest, 64) &&
         std::ranges::all_of(names, [](const std::string& name) { return within(name.size(), 1, 64); });
}

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// Each of these names the first field that is outside its limits, or gives null.
template <class Table>
const char* broken_link(const Table& table) {
  const control::QueuePairT& end = *table.queue_pair;
  if (!within(end.qpn, 1, 0xffffff)) return "qpn";
  if (end.gid.size() != Gid().size()) return "gid";
  if (end.lid == 0 && !end.global) return "global";
  if (!within(table.mtu, 256, 4096) || !std::has_single_bit(table.mtu)) return "mtu";
  return table.read_depth == 0 ? "read_depth" : nullptr;
}

const char* broken_welcome(const control::WelcomeT& welcome) {
  if (welcome.version == 0) return "version";
  if (!is_name(welcome.instance, 1)) return "instance";
  if (!is_session_name(welcome.session)) return "session";
  if (!is_list(welcome.features, 1)) return "features";
  if (!is_list(welcome.transports, 0)) return "transports";
  if (welcome.agent.size() > 256) return "agent";
  const control::LimitsT& limits = *welcome.limits;
  if (limits.max_transfer_bytes == 0) return "max_transfer_bytes";
  if (!within(limits.max_segments, 1, most_segments)) return "max_segments";
  return within(limits.replay_window, 64, 65536) ? nullptr : "replay_window";
}

bool is_object(const std::unique_ptr<control::ObjectT>& object) {
  return within(object->bucket.size(), 1, 255) && within(object->key.size(), 1, 1024) &&
         object->version_id.size() <= 1024 && object->if_match.size() <= 1024;
}

bool are_states(const States& states) {
  return within(states.size(), 1, most_objects) && std::ranges::all_of(states, [](const auto& state) {
           return (state->status == 200 || within(state->status, 300, 599)) && state->etag.size() <= 128;
         });
}

bool is_ring(const control::RingT& ring) {
  return within(ring.entries, 2, most_slots) && std::has_single_bit(ring.entries) && ring.address % 64 == 0 &&
         RingLayout{ring.entries}.size() - 1 <= UINT64_MAX - ring.address;
}

const char* broken_reading(const control::BodyUnion& body) {
  if (const auto reading = reading_in(body)) {
    if (!is_session_name(reading->session)) return "session";
    if (!within(reading->objects.size(), 1, most_objects) || !std::ranges::all_of(reading->objects, is_object))
      return "objects";
  }
  if (const auto* batch = body.AsReadBatch()) return within(batch->reads.size(), 1, most_reads) ? nullptr : "reads";
  if (const auto* done = body.AsBatchDone())
    return !are_states(done->objects) ? "objects" : within(done->statuses.size(), 1, most_reads) ? nullptr : "statuses";
  if (const auto* open = body.AsOpenQueue())
    return !is_ring(*open->ring) ? "ring" : open->lifetime_ms == 0 ? "lifetime_ms" : nullptr;
  if (const auto* opened = body.AsQueueOpened())
    return !are_states(opened->objects) ? "objects" : opened->lifetime_ms == 0 ? "lifetime_ms" : nullptr;
  if (const auto* close = body.AsCloseQueue())
    return !is_session_name(close->session) ? "session" : is_sequence(close->sequence) ? nullptr : "sequence";
  return nullptr;
}

const char* broken_field(const control::BodyUnion& body) {
  if (const auto* error = body.AsError()) return error->message.size() > 1024 ? "message" : nullptr;
  if (const auto* hello = body.AsHello()) {
    return !within(hello->versions.size(), 1, 16) ? "versions" : hello->agent.size() > 256 ? "agent" : nullptr;
  }
  if (const auto* welcome = body.AsWelcome()) return broken_welcome(*welcome);
  if (const auto* connect = body.AsConnect()) {
    return !is_session_name(connect->session) ? "session" : connect->psn > 0xffffff ? "psn" : broken_link(*connect);
  }
  if (const auto* connected = body.AsConnected()) {
    return connected->connection == 0 ? "connection" : broken_link(*connected);
  }
  if (const auto* disconnect = body.AsDisconnect()) {
    return !is_session_name(disconnect->session) ? "session" : disconnect->connection == 0 ? "connection" : nullptr;
  }
  if (const auto* fence = body.AsFence()) {
    if (!is_session_name(fence->session)) return "session";
    if (!within(fence->sequences.size(), 1, 64) || !std::ranges::all_of(fence->sequences, is_sequence)) {
      return "sequences";
    }
    if (fence->wait_ms > 10000) return "wait_ms";
  }
  return broken_reading(body);
}

ParsedMessage malformed(std::string problem) { return {MessageKind::malformed, {}, std::move(problem)}; }

}  // namespace

bool is_session_name(std::string_view name) { return is_name(name, 16); }
bool is_sequence(std::uint64_t number) { return within(number, 1, INT64_MAX); }

ParsedMessage parse_message(const trace::Content& bytes) {
  if (bytes.size() > largest_message) return malformed("it has more than 65,536 bytes");
  std::vector<std::uint8_t> aligned(bytes.size());
  bytes.copy_to(reinterpret_cast<char*>(aligned.data()));
  if (aligned.size() < 8 || !control::MessageBufferHasIdentifier(aligned.data())) {
    return malformed("it lacks the identifier OWC1");
  }
  flatbuffers::Verifier verifier(aligned.data(), aligned.size());
  if (!control::VerifyMessageBuffer(verifier)) return malformed("it fails FlatBuffers verification");
  const control::Message& table = *control::GetMessage(aligned.data());
  if (table.body_type() == control::Body::NONE) return malformed("it has no body");
  if (table.body_type() > control::Body::MAX) return {MessageKind::unknown, {}, "its type is not known"};
  // The verifier does not check where a vector's elements lie.
  if (const auto* fence = table.body_as_Fence(); fence && (fence->sequences()->Data() - aligned.data()) % 8 != 0) {
    return malformed("its sequences are not aligned");
  }
  if (const auto* batch = table.body_as_ReadBatch(); batch && (batch->reads()->Data() - aligned.data()) % 8 != 0) {
    return malformed("its reads are not aligned");
  }
  control::MessageT message;
  table.UnPackTo(&message);
  if (const char* field = broken_field(message.body)) {
    return malformed(std::string("the field ") + field + " is outside its limits");
  }
  if (auto* error = message.body.AsError(); error && error->code > ErrorCode::MAX) error->code = ErrorCode::other;
  if (auto* fenced = message.body.AsFenced(); fenced && fenced->outcome > control::FenceOutcome::MAX) {
    fenced->outcome = control::FenceOutcome::unknown;
  }
  if (auto* done = message.body.AsBatchDone()) {
    const auto is_unknown = [](ReadStatus status) { return status == ReadStatus::none || status > ReadStatus::MAX; };
    std::ranges::replace_if(done->statuses, is_unknown, ReadStatus::failed);
  }
  return {MessageKind::valid, std::move(message.body)};
}

trace::Content encode_message(const control::BodyUnion& body) {
  flatbuffers::FlatBufferBuilder builder;
  control::FinishMessageBuffer(builder, control::CreateMessage(builder, body.type, body.Pack(builder)));
  return trace::Content(std::string(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()));
}

trace::Request control_request(trace::Content message, std::string_view instance) {
  trace::Request request{"POST", std::string(control_path), {}, std::move(message)};
  request.headers.add("Content-Type", std::string(control_content_type));
  if (!instance.empty()) request.headers.set(instance_header, std::string(instance));
  hash_payload(request);
  return request;
}

unsigned control_status(ErrorCode code) {
  switch (code) {
    case ErrorCode::malformed:
    case ErrorCode::unknown_message:
    case ErrorCode::unsupported:
    case ErrorCode::unreachable: return 400;
    case ErrorCode::unknown_session: return 404;
    case ErrorCode::spent:
    case ErrorCode::expired:
    case ErrorCode::fenced: return 409;
    case ErrorCode::over_limit: return 429;
    case ErrorCode::connection_lost:
    case ErrorCode::busy: return 503;
    default: return 500;
  }
}

trace::Response control_answer(const control::BodyUnion& body) {
  trace::Response response{body.AsError() ? control_status(body.AsError()->code) : 200, {}, encode_message(body)};
  response.headers.add("Content-Type", std::string(control_content_type));
  return response;
}

trace::Response control_error(ErrorCode code, std::string_view message) {
  return control_answer(make_body(control::ErrorT{{}, code, std::string(message.substr(0, 1024))}));
}

bool has_control_type(const trace::Response& response) {
  const std::string type = trace::lower(response.headers.get("content-type").value_or(""));
  return trim(split(type, ';').front()) == control_content_type;
}

ParsedMessage answer_of(const trace::Response& response) {
  if (!has_control_type(response)) return malformed("it lacks the control content type");
  ParsedMessage parsed = parse_message(response.body);
  if (parsed.kind == MessageKind::valid && !parsed.body.AsError() && response.status != 200) {
    return malformed("it is no Error, yet its status is not 200");
  }
  return parsed;
}

bool offers_feature(const control::WelcomeT& welcome, std::string_view feature) {
  if (!contains(welcome.features, feature)) return false;
  return feature == "hello" || offers_feature(welcome, feature == "token" ? "hello" : "token");
}

bool offers_transport(const control::WelcomeT& welcome, std::string_view transport) {
  return contains(welcome.transports, transport) && (transport != "rc" || offers_feature(welcome, "rc"));
}

QueuePairAddress from_message(const control::QueuePairT& queue_pair) {
  QueuePairAddress address{queue_pair.qpn, queue_pair.lid, queue_pair.global};
  std::copy_n(queue_pair.gid.begin(), std::min(queue_pair.gid.size(), address.gid.size()), address.gid.begin());
  return address;
}

std::unique_ptr<control::QueuePairT> to_message(const QueuePairAddress& address) {
  return std::make_unique<control::QueuePairT>(
      control::QueuePairT{{}, address.number, address.lid, address.global, {address.gid.begin(), address.gid.end()}});
}

std::optional<std::string> disagreement(const control::ConnectT& connect, const control::ConnectedT& connected) {
  const QueuePairAddress client = from_message(*connect.queue_pair);
  const QueuePairAddress server = from_message(*connected.queue_pair);
  if ((client.lid == 0) != (server.lid == 0) || client.global != server.global ||
      (client.lid == 0 && is_ipv4(client.gid) != is_ipv4(server.gid))) {
    return "its queue pair has another link, address family or `global`";
  }
  if (connected.mtu > connect.mtu) return "its mtu is larger than the client's";
  if (connected.read_depth > connect.read_depth) return "its read_depth is larger than the client's";
  return std::nullopt;
}

std::string error_name(ErrorCode code) {
  std::string text = control::EnumNameErrorCode(code);
  std::ranges::replace(text, '_', '-');
  return text;
}

trace::Response typed_error(ErrorCode code, std::string_view message) {
  trace::Response response;
  switch (code) {
    case ErrorCode::malformed: response = error_response(400, "InvalidRDMAToken", message); break;
    case ErrorCode::connection_lost: response = error_response(503, "ServiceUnavailable", message); break;
    case ErrorCode::fenced: response = error_response(409, "OperationAborted", message); break;
    default: response = error_response(501, "RDMANotSupported", message); response.headers.set(reply_header, "501");
  }
  response.headers.set(error_header, error_name(code));
  return response;
}

std::optional<ErrorCode> typed_error_of(const trace::Response& response) {
  const auto value = response.headers.get(error_header);
  if (!value || outcome_of(response) == Outcome::rdma) return std::nullopt;
  for (const ErrorCode code : control::EnumValuesErrorCode()) {
    if (value == error_name(code)) return code;
  }
  return std::nullopt;
}

bool has_guard(const trace::Request& request) { return request.headers.get("content-md5") == put_guard; }

bool is_guard_refusal(const trace::Request& request, const trace::Response& response) {
  const trace::Headers& headers = response.headers;
  return request.method == "PUT" && has_guard(request) && response.status == 400 && !headers.has(reply_header) &&
         !headers.has(error_header) && !headers.has(instance_header);
}

}  // namespace objwire::wire
