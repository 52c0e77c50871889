// The files that programs look for under /sys and /dev.
#pragma once

#include <filesystem>

#include "link/address.hpp"

namespace objwire::nic {

/// A port's `state` and `phys_state` each have a second file with this suffix, for a process that sees the port down.
constexpr const char* port_down_suffix = ".down";

/// Writes the folders `sys` and `dev` in `root`, or brings them up to date.
void write_sysfs(const std::filesystem::path& root, const Topology& topology, std::filesystem::perms file_mode,
                 std::filesystem::perms folder_mode);

}  // namespace objwire::nic
