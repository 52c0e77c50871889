#include "http/log.hpp"

#include <cstdio>
#include <memory>
#include <system_error>

#include "base/text.hpp"
#include "base/time.hpp"

namespace b::http {
namespace {

std::string log_field(std::string_view text) { return '"' + printable(text.substr(0, 4096)) + '"'; }

std::string without_values(std::string_view target) {
  const size_t mark = target.find('?');
  std::string out(target.substr(0, mark));
  if (mark == target.npos) return out;
  char separator = '?';
  for (const auto pair : split(target.substr(mark + 1), '&')) {
    out += separator;
    out += pair.substr(0, pair.find_first_of("=%"));  // A "%" can start a "=" that was encoded by mistake.
    separator = '&';
  }
  return out;
}

}  // namespace

LogSink open_log(const std::string& path) {
  if (path == "-") return [](const std::string& line) { std::fputs(line.c_str(), stderr); };
  std::FILE* opened = std::fopen(path.c_str(), "ae");
  if (!opened) throw Failure(fmt::format("cannot open {}: {}", path, std::generic_category().message(errno)));
  return [file = std::shared_ptr<std::FILE>(opened, std::fclose)](const std::string& line) {
    std::fputs(line.c_str(), file.get());
    std::fflush(file.get());
  };
}

std::string LogEntry::line() const {
  return fmt::format("time={} client={} method={} target={} status={} in={} out={} rdma={} ms={} id={} note={}\n",
                     iso_time(WallClock::now()), log_field(client), log_field(method),
                     log_field(without_values(target)), status, bytes_in, bytes_out,
                     parse_number(rdma_bytes).value_or(0), (Clock::now() - start) / std::chrono::milliseconds(1),
                     log_field(request_id), log_field(note));
}

}  // namespace b::http
