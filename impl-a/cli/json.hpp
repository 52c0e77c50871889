// All of the program's JSON: the adapter protocol (schema/adapter.fbs) and the access log.
#pragma once

#include "cli/commands.hpp"

namespace objwire::cli {

struct Command {
  enum class Kind {
    unknown,
    hello,
    get,
    put,
    register_buffer,
    deregister_buffer,
    cancel,
    credentials,
    close,
    read_batch,
    open_queue,
    read_queue,
    close_queue,
    device,
    remap
  };

  std::uint32_t id = 0;
  Kind kind = Kind::unknown;

  std::string memory;
  std::uint64_t memory_size = 0;
  bool device_memory = false;
  std::string action;

  std::string endpoint;
  bool forbid_fallback = false;
  std::optional<std::uint64_t> part_size;
  std::vector<std::string> extensions;
  std::string transport;
  std::string region;
  std::string ca_file;

  Range buffer;
  GetRequest request;  ///< A PUT uses its name and headers.
  std::string checksum;
  std::uint32_t deadline_ms = 0;

  BatchRequest batch;  ///< Also a queue's objects, or its reads.
  std::uint32_t entries = 0;
  std::uint32_t lifetime_ms = 0;
  std::uint32_t queue = 0;

  std::uint32_t call = 0;
  Credentials credentials;
};

Result<Command> parse_command(std::string_view line);

// Each gives one line, with its end.
std::string description_line(std::uint32_t id, std::chrono::milliseconds timeout, const Result<std::string>& device);
std::string answer_line(std::uint32_t id, const Result<Report>& result);
std::string unsupported_line(std::uint32_t id);
std::string to_json_line(const RequestRecord& record);

}  // namespace objwire::cli
