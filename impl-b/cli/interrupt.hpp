// Turns SIGINT, SIGTERM and SIGHUP into a cancellation, so that a command can clean up before it ends.
#pragma once

#include <atomic>

namespace b {

/// From now on such a signal raises the flag, and a second of its kind ends the process. An ignored one stays ignored.
void catch_interrupts();
const std::atomic<bool>& interrupted();
/// Ends the process by the signal that came, if one did, so that a shell sees why it ended.
void end_if_interrupted();

}  // namespace b
