// Runs a command on an emulated fabric, and leaves nothing behind.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "io/process.hpp"

namespace objwire::io {

/// Names a file to which the open cuObject libraries append their names when they start.
inline constexpr const char* library_log_variable = "OBJWIRE_LIBRARY_LOG";

/// The variables that join the fabric in `folder`. Throws if the NIC's libraries cannot be found.
Environment fabric_environment(const std::filesystem::path& folder);

/// Runs `command` with those variables added and passes signals on to it, calling `tick` now and then. When it ends,
/// so do the processes that it left behind. Returns its exit status, as a shell would give it.
int supervise(const std::vector<std::string>& command, const Environment& environment,
              const std::function<void()>& tick = {});

}  // namespace objwire::io
