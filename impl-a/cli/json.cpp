#include "cli/json.hpp"

#include <nlohmann/json.hpp>

#include "base/calendar.hpp"
#include "base/digest.hpp"
#include "base/error.hpp"
#include "protocol/names.hpp"
#include "protocol/offer.hpp"

namespace objwire::cli {
namespace {

using Json = nlohmann::json;
using Kind = Command::Kind;

constexpr int kMaxDepth = 32;
constexpr std::pair<const char*, Kind> kKinds[] = {{"hello", Kind::hello},
                                                   {"get", Kind::get},
                                                   {"put", Kind::put},
                                                   {"register_buffer", Kind::register_buffer},
                                                   {"deregister_buffer", Kind::deregister_buffer},
                                                   {"device", Kind::device},
                                                   {"remap", Kind::remap},
                                                   {"cancel", Kind::cancel},
                                                   {"credentials", Kind::credentials},
                                                   {"close", Kind::close},
                                                   {"read_batch", Kind::read_batch},
                                                   {"open_queue", Kind::open_queue},
                                                   {"read_queue", Kind::read_queue},
                                                   {"close_queue", Kind::close_queue}};

const Json& field(const Json& table, const char* name) {
  static const Json absent;
  return table.contains(name) ? table.at(name) : absent;
}

template <typename T>
T value(const Json& table, const char* name) {
  const Json& found = field(table, name);
  if (found.is_null()) return T{};
  if constexpr (std::is_unsigned_v<T> && !std::is_same_v<T, bool>) {
    if (!found.is_number_unsigned() || found.get<std::uint64_t>() > std::numeric_limits<T>::max()) {
      throw std::out_of_range(fmt::format("'{}' is not a number in range", name));
    }
  }
  return found.get<T>();
}

std::string text(const Json& table, const char* name) { return value<std::string>(table, name); }
Range range_in(const Json& table) {
  return {value<std::uint64_t>(table, "offset"), value<std::uint64_t>(table, "length")};
}

void read_small_reads(const Json& body, Command& command) {
  for (const Json& object : field(body, "objects")) {
    command.batch.objects.push_back(
        {{text(object, "bucket"), text(object, "key")}, text(object, "version_id"), text(object, "if_match")});
  }
  for (const Json& read : field(body, "reads")) {
    command.batch.reads.push_back({value<std::uint64_t>(read, "offset"), value<std::uint64_t>(read, "at"),
                                   value<std::uint32_t>(read, "length"), value<std::uint32_t>(read, "object")});
  }
  command.entries = value<std::uint32_t>(body, "entries");
  command.lifetime_ms = value<std::uint32_t>(body, "lifetime_ms");
  command.queue = value<std::uint32_t>(body, "queue");
}

void read_body(const Json& body, Command& command) {
  command.memory = text(body, "memory");
  command.memory_size = value<std::uint64_t>(body, "memory_size");
  command.device_memory = value<bool>(body, "device_memory");
  command.action = text(body, "action");
  const Json& client = field(body, "client");
  command.endpoint = text(client, "endpoint");
  command.forbid_fallback = value<bool>(client, "forbid_fallback");
  if (!field(client, "part_size").is_null()) command.part_size = value<std::uint64_t>(client, "part_size");
  command.extensions = value<std::vector<std::string>>(client, "extensions");
  command.transport = text(client, "transport");
  command.region = text(client, "region");
  command.ca_file = text(client, "ca_file");
  command.buffer = range_in(command.kind == Kind::remap ? body : field(body, "buffer"));
  GetRequest& request = command.request;
  request.name = {text(body, "bucket"), text(body, "key")};
  if (!field(body, "range").is_null()) request.range = range_in(field(body, "range"));
  request.part_number = value<std::uint32_t>(body, "part_number");
  request.verify = value<bool>(body, "verify");
  request.version_id = text(body, "version_id");
  for (const Json& header : field(body, "headers"))
    request.headers.emplace_back(text(header, "name"), text(header, "value"));
  command.checksum = text(body, "checksum");
  command.deadline_ms = value<std::uint32_t>(body, "deadline_ms");
  read_small_reads(body, command);
  command.call = value<std::uint32_t>(body, "call");
  command.credentials = {text(body, "access_key"), text(body, "secret_key"), text(body, "session_token")};
}

std::string line_of(const Json& message) { return message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

const char* outcome_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::cancelled: return "cancelled";
    case ErrorKind::timed_out: return "timed_out";
    case ErrorKind::declined: return "declined";
    default: return "failed";
  }
}

}  // namespace

Result<Command> parse_command(std::string_view line) try {
  const Json message = Json::parse(line, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) throw std::out_of_range("it is nested too deeply");
    return true;
  });
  if (!message.is_object()) return fail(ErrorKind::invalid_argument, "a command is a JSON object");
  Command command{value<std::uint32_t>(message, "id")};
  for (const auto& [name, kind] : kKinds) {
    if (field(message, name).is_null()) continue;
    command.kind = kind;
    read_body(field(message, name), command);
  }
  return command;
} catch (const std::exception& exception) {
  return fail(ErrorKind::invalid_argument, "cannot read a command: {}", exception.what());
}

std::string description_line(std::uint32_t id, std::chrono::milliseconds timeout, const Result<std::string>& device) {
  Json description{{"version", 1}, {"name", protocol::kAgent}, {"timeout_ms", timeout.count()}, {"min_rdma_size", 1}};
  description["capabilities"] = {
      "byte_count",      "path",        "status",   "range",           "part_number", "version_id", "headers",
      "part_size",       "fallback",    "deadline", "forbid_fallback", "cancel",      "concurrent", "failover",
      "registration",    "credentials", "region",   "https",           "encryption",  "retention",  "reports_etag",
      "reports_version", "remap"};
  for (Checksum kind : kChecksums) description["checksums"].push_back(name_of(kind));
  description["extensions"] = protocol::names_of({});
  Json answer{{"id", id}, {"outcome", "completed"}, {"description", description}};
  if (!device) answer["message"] = device.error().message;
  if (device && !device->empty()) answer["description"]["device"] = *device;
  return line_of(answer);
}

std::string answer_line(std::uint32_t id, const Result<Report>& result) {
  if (!result) {
    const Error& error = result.error();
    return line_of(
        {{"id", id}, {"outcome", outcome_for(error.kind)}, {"status", error.status}, {"message", describe(error)}});
  }
  const bool rdma = result->rdma_bytes > 0;
  const char* path = result->http_bytes > 0 ? (rdma ? "mixed" : "http") : rdma ? "rdma" : "unknown";
  Json answer{{"id", id},
              {"outcome", "completed"},
              {"bytes", result->bytes()},
              {"path", path},
              {"etag", result->etag},
              {"version_id", find_header(result->headers, "x-amz-version-id").value_or("")},
              {"message", result->fallback_reason}};
  for (const ReadStatus status : result->statuses) answer["delivered"].push_back(status == ReadStatus::ok);
  return line_of(answer);
}

std::string unsupported_line(std::uint32_t id) { return line_of({{"id", id}, {"outcome", "unsupported"}}); }

std::string to_json_line(const RequestRecord& record) {
  return line_of({{"time", format_time(wall_time(), TimeFormat::iso)},
                  {"peer", record.peer},
                  {"access_key", record.access_key},
                  {"operation", record.operation},
                  {"bucket", record.name.bucket},
                  {"key", record.name.key},
                  {"status", record.status},
                  {"error", record.error},
                  {"decline", record.decline},
                  {"rdma_bytes", record.rdma_bytes},
                  {"http_bytes", record.http_bytes},
                  {"microseconds", record.duration.count()},
                  {"request_id", record.request_id}});
}

}  // namespace objwire::cli
