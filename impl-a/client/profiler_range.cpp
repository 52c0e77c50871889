#include "client/profiler_range.hpp"

#ifdef OBJWIRE_NVTX
#include <nvtx3/nvToolsExt.h>

#include <mutex>
#endif

namespace objwire::client {

#ifdef OBJWIRE_NVTX
ProfilerRange::ProfilerRange(const char* operation, const ObjectName& name) {
  // NVTX fills its table of functions on first use, and reads the table without a lock.
  static std::once_flag initialized;
  std::call_once(initialized, nvtxInitialize, nullptr);
  const std::string object = name.bucket.empty() ? "" : " s3://" + name.bucket + '/' + name.key;
  nvtxRangePushA(("objwire " + (operation + object)).c_str());
}
ProfilerRange::~ProfilerRange() { nvtxRangePop(); }
#else
ProfilerRange::ProfilerRange(const char* /*operation*/, const ObjectName& /*name*/) {}
ProfilerRange::~ProfilerRange() = default;
#endif

}  // namespace objwire::client
