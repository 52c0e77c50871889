#include "cli/interrupt.hpp"

#include <csignal>
#include <initializer_list>

namespace b {
namespace {

std::atomic<bool> interrupt_flag = false;
std::atomic<int> interrupt_signal = 0;

void on_interrupt(int number) {
  interrupt_signal = number;
  interrupt_flag = true;
}

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = on_interrupt;
    action.sa_flags = SA_RESETHAND;  // With no SA_RESTART, so that a blocked write returns.
    sigaction(number, &action, nullptr);
  }
}

const std::atomic<bool>& interrupted() { return interrupt_flag; }

void end_if_interrupted() {
  if (interrupt_flag) std::raise(interrupt_signal);
}

}  // namespace b
