#include "io/rehearsal.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "io/wait.hpp"

namespace objwire::io {
namespace {

constexpr int out_of_memory_status = 71;

template <class Resource>
void lower_limit(Resource resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

std::uint64_t mapped_bytes() {
  std::uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

std::optional<std::string> rehearse(const std::function<void()>& work, std::uint64_t memory,
                                    std::chrono::seconds processor_time) {
  // If the caller's parent had it ignored, there would be no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process");
  if (child == 0) {
    lower_limit(RLIMIT_AS, mapped_bytes() + memory);
    lower_limit(RLIMIT_CPU, processor_time.count());
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      work();
    } catch (const std::bad_alloc&) {
      _exit(out_of_memory_status);
    } catch (const std::exception&) {
      _exit(0);
    }
    _exit(0);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail("cannot wait for a process");
  }
  if (status == 0) return std::nullopt;
  if (WIFEXITED(status) && WEXITSTATUS(status) == out_of_memory_status)
    return fmt::format("it needs more than {} MiB of memory", memory >> 20);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU)
    return fmt::format("it needs more than {} s of processor time", processor_time.count());
  return "it crashed in a trial run";
}

}  // namespace objwire::io
