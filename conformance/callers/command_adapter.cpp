#include "callers/command_adapter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "callers/placeholders.hpp"

namespace objwire::run {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view get_name = "the get command";
constexpr std::string_view put_name = "the put command";

// A command may set aside more room than the object needs, but one that writes without end must not fill the machine.
constexpr std::uint64_t most_excess_bytes = 1ULL << 30;

std::string script_of(const std::string& command, std::string_view name) {
  return command.empty() ? "" : with_variables(command, name);
}

// Holds one call's file, and whatever the command leaves beside it. It lies in the run's scratch folder.
class CallFolder {
 public:
  explicit CallFolder(fs::path path) : path_(std::move(path)) { fs::create_directory(path_); }
  ~CallFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  CallFolder(const CallFolder&) = delete;

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Nothing unless it is a regular file.
std::optional<std::uint64_t> length_of(const fs::path& file) {
  std::error_code error;
  const std::uint64_t length = fs::file_size(file, error);
  return error ? std::nullopt : std::optional(length);
}

// Copies as much of the file as fits, and returns the file's whole length. Nothing if there is no file.
std::optional<std::uint64_t> read_into(std::span<char> buffer, const fs::path& file) {
  const auto length = length_of(file);
  if (!length) return std::nullopt;
  std::ifstream input(file, std::ios::binary);
  if (!input.read(buffer.data(), static_cast<std::streamsize>(std::min<std::uint64_t>(*length, buffer.size()))))
    io::fail("cannot read " + file.string());
  return length;
}

// The signal that ended a command, if it is one of a crash. Any other failure is an exit status like the rest.
std::optional<int> crash_signal(int status) {
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP}) {
    if (status == 128 + number) return number;
  }
  return std::nullopt;
}

// The last line of a log's tail, as the end of a sentence.
std::string last_words(const std::string& tail) {
  constexpr std::string_view line_start = "\n    | ";
  const std::size_t last = tail.rfind(line_start);
  return last == std::string::npos ? "" : ": " + tail.substr(last + line_start.size());
}

}  // namespace

void check_commands(const vector::Commands& commands) {
  script_of(commands.get, get_name);
  script_of(commands.put, put_name);
}

CommandAdapter::CommandAdapter(Lab& lab)
    : Adapter(lab),
      get_script_(script_of(lab.options.commands.get, get_name)),
      put_script_(script_of(lab.options.commands.put, put_name)) {
  const vector::Commands& commands = lab.options.commands;
  description_.version = wire::adapter_version;
  description_.name = lab.redacted(commands.get.empty() ? commands.put : commands.get);
  description_.capabilities = {"byte_count"};
}

std::string CommandAdapter::log_tail() {
  const std::lock_guard lock(mutex_);
  return log_tail_;
}

io::Milliseconds CommandAdapter::patience() const {
  return lab_.scaled(static_cast<int>(lab_.options.commands.timeout) * 1000);
}

std::uint32_t CommandAdapter::send(adapter::CommandT command) {
  const std::lock_guard lock(mutex_);
  waiting_.emplace(++last_id_, std::move(command));
  return last_id_;
}

template <class Transfer>
CommandAdapter::Invocation CommandAdapter::prepare(const Transfer& transfer, std::string_view name,
                                                   const std::string& script, const fs::path& folder) {
  const fs::path file = folder / "object";
  io::Environment variables = placeholder_variables(transfer.client->endpoint, transfer.bucket, transfer.key, file);
  variables.merge(lab_.environment(label()));
  return {name, script, variables, file, {memory().data() + transfer.buffer->offset, transfer.buffer->length}};
}

adapter::AnswerT CommandAdapter::await(std::uint32_t id, io::Milliseconds limit) {
  std::unique_lock lock(mutex_);
  const adapter::CommandT command = std::move(waiting_.extract(id).mapped());
  lock.unlock();
  if (!command.get && !command.put) {
    adapter::AnswerT answer;
    answer.outcome = adapter::Outcome::unsupported;
    return answer;
  }
  // Each further call of the case might take the whole limit too.
  if (hung_) throw ClientGone("an earlier command did not end");
  // No two calls share a folder, so an earlier call's file is never taken for this one's.
  const CallFolder folder(lab_.scratch.path() / fmt::format("call-{}-{}", label(), id));
  if (command.get) return get(prepare(*command.get, get_name, get_script_, folder.path()), limit);
  return put(prepare(*command.put, put_name, put_script_, folder.path()), limit);
}

adapter::AnswerT CommandAdapter::get(const Invocation& call, io::Milliseconds limit) {
  adapter::AnswerT answer = invoke(call, limit);
  if (*answer.outcome != adapter::Outcome::completed) return answer;
  const auto length = read_into(call.buffer, call.file);
  answer.bytes = length.value_or(0);
  if (!length) answer.message = "exit status 0, and no file";
  return answer;
}

adapter::AnswerT CommandAdapter::put(const Invocation& call, io::Milliseconds limit) {
  std::ofstream output(call.file, std::ios::binary);
  output.write(call.buffer.data(), static_cast<std::streamsize>(call.buffer.size()));
  output.close();
  if (!output) io::fail("cannot write " + call.file.string());
  adapter::AnswerT answer = invoke(call, limit);
  // The judge then sees whether the command has overwritten its source.
  read_into(call.buffer, call.file);
  return answer;
}

adapter::AnswerT CommandAdapter::invoke(const Invocation& call, io::Milliseconds limit) {
  io::Process process(call.script, call.variables, false);
  const auto overflows = [&] { return length_of(call.file) > call.buffer.size() + most_excess_bytes; };
  const bool in_time = io::poll_until(io::after(limit), [&] { return process.exit_status() || overflows(); });
  const std::optional<int> status = process.exit_status();
  process.kill();
  const std::string tail = lab_.redacted(process.log_tail());
  {
    const std::lock_guard lock(mutex_);
    log_tail_ = tail;
  }

  if (!status) {
    hung_ = true;
    if (in_time) throw ClientGone(fmt::format("{} made its file over 1 GiB too long{}", call.name, tail));
    throw ClientGone(fmt::format(
        "{} did not end within {:.1f} s. If the client's own time-outs and retries take longer, shorten them or raise "
        "--command-timeout{}",
        call.name, std::chrono::duration<double>(limit).count(), tail));
  }
  if (const auto signal = crash_signal(*status))
    throw ClientGone(fmt::format("{} was killed by signal {}{}", call.name, *signal, tail));
  adapter::AnswerT answer;
  answer.outcome = status == 0 ? adapter::Outcome::completed : adapter::Outcome::failed;
  answer.message = fmt::format("exit status {}{}", *status, last_words(tail));
  return answer;
}

}  // namespace objwire::run
