// Tries work on untrusted data where a crash does no harm.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace objwire::io {

/// Runs `work` in a copy of this process, which may take `memory` more bytes and `processor_time`. Returns what went
/// wrong, if it crashed or passed a limit. Any other exception is left for the real run to throw. The process must
/// have only one thread.
std::optional<std::string> rehearse(const std::function<void()>& work, std::uint64_t memory,
                                    std::chrono::seconds processor_time);

}  // namespace objwire::io
