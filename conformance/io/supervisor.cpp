#include "io/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "control/fabric.hpp"

namespace objwire::io {
namespace {

namespace fs = std::filesystem;

// Only this process can reap these, so each id stays theirs until it does.
std::vector<pid_t> children() {
  std::vector<pid_t> found;
  for (const pid_t pid : all_processes()) {
    std::string line;
    if (!std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line)) continue;
    char state = 0;
    pid_t parent = 0;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
    if (parent == getpid()) found.push_back(pid);
  }
  return found;
}

void end_orphans() {
  const Shield shield;
  poll_until(after(Milliseconds(5000)), [] {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    if (reaped < 0) return true;
    for (const pid_t child : children()) kill(child, SIGKILL);
    return false;
  });
}

pid_t start(const std::vector<std::string>& command, const sigset_t& mask) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  auto [failure, their_failure] = make_pipe();
  const pid_t pid = fork();
  if (pid < 0) fail("cannot run " + command[0]);
  if (pid == 0) {
    // Should this process be killed, the command is still asked to stop.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(words[0], words.data());
    const int error = errno;
    _exit(write(their_failure.get(), &error, sizeof error) < 0 ? 126 : 127);
  }
  their_failure = Fd();
  int error = 0;
  if (read(failure.get(), &error, sizeof error) <= 0) return pid;
  errno = error;
  fail("cannot run " + command[0]);
}

}  // namespace

Environment fabric_environment(const fs::path& folder) {
  const fs::path libraries = fs::path(own_path()).parent_path().parent_path() / "lib/objwire/nic";
  if (!fs::exists(libraries / "libibverbs.so.1")) {
    throw Error("the emulated NIC is not in " + libraries.string() +
                ": keep the lib folder beside the program's bin folder");
  }
  const auto variables = nic::Fabric::environment(fs::absolute(folder), libraries);
  Environment environment(variables.begin(), variables.end());
  environment[library_log_variable] = fs::absolute(folder) / "libraries";
  return environment;
}

int supervise(const std::vector<std::string>& command, const Environment& environment,
              const std::function<void()>& tick) {
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) sigaddset(&watched, number);
  sigprocmask(SIG_BLOCK, &watched, &before);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  const pid_t child = start(command, before);

  int status = 0;
  for (pid_t reaped = 0; reaped != child;) {
    const timespec period{0, 20'000'000};
    siginfo_t info{};
    const int number = sigtimedwait(&watched, &info, &period);
    // The terminal signals the command itself.
    if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL) kill(child, number);
    if (tick) tick();
    do {
      reaped = waitpid(-1, &status, WNOHANG);
    } while (reaped > 0 && reaped != child);
  }
  end_orphans();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace objwire::io
