#include "cli/process.hpp"

#include <sys/resource.h>

#include <csignal>

namespace objwire::cli {
namespace {

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (int number : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that is already ignored, as it is under nohup, stays ignored.
    struct sigaction current{};
    if (sigaction(number, nullptr, &current) != 0 || current.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  return signals;
}

}  // namespace

void hold_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool wait_for_stop(std::chrono::milliseconds time) {
  const sigset_t signals = stop_signals();
  const timespec limit{time.count() / 1000, time.count() % 1000 * 1000000};
  return sigtimedwait(&signals, nullptr, &limit) > 0;
}

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

}  // namespace objwire::cli
