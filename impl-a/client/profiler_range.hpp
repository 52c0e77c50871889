// Shows a call in Nsight Systems, beside the program's kernels.
#pragma once

#include "objwire/types.hpp"

namespace objwire::client {

/// An NVTX range on this thread, for as long as it lives. It does nothing if the build had no CUDA toolkit.
class ProfilerRange {
 public:
  ProfilerRange(const char* operation, const ObjectName& name);
  ProfilerRange(const ProfilerRange&) = delete;
  ~ProfilerRange();  // NOLINT(performance-trivially-destructible): it is not empty in a build with NVTX
};

}  // namespace objwire::client
