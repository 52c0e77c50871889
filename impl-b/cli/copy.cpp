// The get and put commands. Each moves a file through one buffer, a piece at a time.
#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/input.hpp"
#include "cli/interrupt.hpp"
#include "cli/output.hpp"
#include "client/client.hpp"
#include "protocol/s3.hpp"

namespace b {
namespace {

constexpr uint64_t piece_bytes = 32 << 20;
/// S3 refuses a smaller part, unless it is the last.
constexpr uint64_t least_part_bytes = 5 << 20;

Call call_for(std::string_view url) {
  const size_t slash = url.find('/', 5);
  if (!url.starts_with("s3://") || slash == url.npos)
    throw Failure(fmt::format("expected s3://BUCKET/KEY, but got '{}'", url));
  return {std::string(url.substr(5, slash - 5)), std::string(url.substr(slash + 1)), {}, {.cancelled = &interrupted()}};
}

ClientOptions options_for(const Arguments& arguments, uint64_t part_size) {
  return {.endpoint = arguments.endpoint,
          .ca_file = arguments.ca_file,
          .credentials = [credentials = load_credentials(arguments.profile)] { return credentials; },
          .fallback = !arguments.no_fallback,
          .part_size = part_size,
          .patience = arguments.timeout(),
          .max_attempts = arguments.max_attempts.value_or(ClientOptions().max_attempts)};
}

void report(std::FILE* stream, const Tally& tally, const Paths& paths) {
  fmt::print(stream, "{} bytes, path: {}{}\n", tally.bytes(), tally.path(),
             paths.empty() ? " (there is no RDMA device)" : "");
}

}  // namespace

void run_get(const Arguments& arguments) {
  const Call call = call_for(arguments.object);
  catch_interrupts();
  Output output(arguments.file);
  const Paths paths = open_paths(arguments.rdma);
  Client client(options_for(arguments, piece_bytes), paths);
  const std::unique_ptr<char[]> buffer(new char[piece_bytes]);
  const Tally tally = client.download(call, !arguments.no_verify, {buffer.get(), piece_bytes},
                                      [&](std::string_view bytes) { output.file().write(bytes); });
  output.commit();
  // The summary never joins the payload.
  if (!output.file().is_same_file(STDOUT_FILENO)) {
    report(stdout, tally, paths);
  } else if (!output.file().is_same_file(STDERR_FILENO)) {
    report(stderr, tally, paths);
  }
}

void run_put(const Arguments& arguments) {
  const Call call = call_for(arguments.object);
  if (call.key.ends_with('/')) {
    fmt::print(stderr, "objwire-b: warning: the key is '{}' itself; the file's name is not added to it\n",
               printable(call.key));
  }
  catch_interrupts();
  Input input(arguments.file);
  const uint64_t least = std::max(least_part_bytes, input.stated_size() / max_parts + 1);
  const uint64_t most = std::max(piece_bytes, least);
  const std::unique_ptr<char[]> buffer(new char[most]);
  const Paths paths = open_paths(arguments.rdma);
  const uint64_t part_size =
      registration_limit(paths, {buffer.get(), std::min(most, input.stated_size())}, least).value_or(most);
  // A small file is read to its end, whatever size it states.
  const auto size = input.stated_size() >= piece_bytes ? std::optional(input.stated_size()) : std::nullopt;
  Client client(options_for(arguments, part_size), paths);
  const auto read_next = [&](uint64_t offset, uint64_t length) {
    return input.read({buffer.get(), length}, offset + length == size);
  };
  report(stdout, client.put(call, size, read_next), paths);
}

}  // namespace b
