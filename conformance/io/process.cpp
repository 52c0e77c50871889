#include "io/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <vector>

#include "wire/text.hpp"

namespace objwire::io {
namespace {

constexpr std::size_t longest_line = 1 << 20;
constexpr Milliseconds time_to_stop{2000};

std::vector<std::string> merged(const Environment& extra) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!extra.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : extra) {
    if (!value.empty()) entries.push_back(name + "=" + value);
  }
  return entries;
}

Fd open_null() { return Fd(open("/dev/null", O_RDWR | O_CLOEXEC)); }

// `streams` become its standard input, output and error. A `group` of 0 makes a new one.
pid_t start_shell(const std::string& command, std::vector<std::string> environment, const std::array<int, 3>& streams,
                  pid_t group) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, streams[number], number);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t defaults;
  sigemptyset(&defaults);
  sigaddset(&defaults, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> pointers;
  for (std::string& entry : environment) pointers.push_back(entry.data());
  pointers.push_back(nullptr);
  const char* words[] = {"sh", "-c", command.c_str(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/bin/sh", &actions, &attributes, const_cast<char**>(words), pointers.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  errno = error;
  if (error != 0) fail("cannot start a shell");
  return pid;
}

}  // namespace

// The shell waits for the end of a pipe that only this process can write to.
DeathWatch::DeathWatch(const std::string& command, pid_t group) {
  Fd their_end;
  std::tie(their_end, lifeline_) = make_pipe();
  const Fd null = open_null();
  pid_ = start_shell("trap '' HUP INT TERM; read -r _; " + command, merged({{"LD_PRELOAD", ""}}),
                     {their_end.get(), null.get(), null.get()}, group);
}

DeathWatch::~DeathWatch() {
  const Shield shield;
  lifeline_ = Fd();
  poll_until(after(Milliseconds(60'000)), [this] { return waitpid(pid_, nullptr, WNOHANG) != 0; });
}

Process::Process(const std::string& command, const Environment& environment, bool talk, OutputSink sink) {
  auto [log, their_log] = make_pipe();
  Fd their_input = open_null();
  Fd their_output;
  if (talk) {
    std::tie(their_input, input_) = make_pipe();
    std::tie(output_, their_output) = make_pipe();
    fcntl(input_.get(), F_SETFL, O_NONBLOCK);
  }
  pid_ = start_shell(command, merged(environment),
                     {their_input.get(), talk ? their_output.get() : their_log.get(), their_log.get()}, 0);
  try {
    death_watch_.emplace("kill -KILL 0", pid_);
  } catch (const Error&) {
    kill();
    throw;
  }
  log_.emplace(std::move(log), std::move(sink));
}

Process::~Process() {
  const Shield shield;
  input_ = Fd();
  ::kill(-pid_, SIGTERM);
  poll_until(after(time_to_stop), [this] { return ending().has_value(); });
  kill();
  waitpid(pid_, nullptr, 0);
}

void Process::kill() { ::kill(-pid_, SIGKILL); }

// The child stays unreaped until the destructor, so its id cannot pass to another process.
std::optional<std::string> Process::ending() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
  return fmt::format("{} {}", info.si_code == CLD_EXITED ? "exited with status" : "was killed by signal",
                     info.si_status);
}

std::optional<int> Process::exit_status() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

bool Process::has_loaded(std::string_view name) const {
  for (const pid_t pid : all_processes()) {
    if (getpgid(pid) != pid_) continue;
    std::ifstream maps(fmt::format("/proc/{}/maps", pid));
    for (std::string line; std::getline(maps, line);) {
      if (std::string_view(line).substr(line.rfind('/') + 1).starts_with(name)) return true;
    }
  }
  return false;
}

void Process::write_line(const std::string& line, Deadline deadline) {
  const std::string text = line + "\n";
  for (std::string_view rest = text; !rest.empty();) {
    if (!wait_for_fd(input_.get(), POLLOUT, deadline)) throw TimedOut("it does not read its input");
    const ssize_t written = write(input_.get(), rest.data(), rest.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) fail("cannot write to it");
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

std::optional<std::string> Process::read_line(Deadline deadline) {
  while (pending_.find('\n') == std::string::npos) {
    if (pending_.size() > longest_line) throw Error("it wrote a line of over 1 MiB");
    if (!wait_for_fd(output_.get(), POLLIN, deadline)) throw TimedOut("it wrote nothing in time");
    char block[4096];
    const ssize_t count = read(output_.get(), block, sizeof block);
    if (count <= 0) return std::nullopt;
    pending_.append(block, count);
  }
  std::string line = pending_.substr(0, pending_.find('\n'));
  pending_.erase(0, line.size() + 1);
  return line;
}

std::vector<pid_t> all_processes() {
  std::vector<pid_t> found;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", no_proc)) {
    if (const auto pid = wire::parse_decimal(entry.path().filename().string()))
      found.push_back(static_cast<pid_t>(*pid));
  }
  return found;
}

std::string shell_quote(std::string_view word) {
  if (!word.empty() && wire::percent_encode(word, "/:=,+@") == word) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string own_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

}  // namespace objwire::io
