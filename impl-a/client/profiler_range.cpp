#include "client/profiler_range.hpp"

#ifdef OBJWIRE_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace objwire::client {

#ifdef OBJWIRE_NVTX
ProfilerRange::ProfilerRange(const char* operation, const ObjectName& name) {
  const std::string object = name.bucket.empty() ? "" : " s3://" + name.bucket + '/' + name.key;
  nvtxRangePushA(("objwire " + (operation + object)).c_str());
}
ProfilerRange::~ProfilerRange() { nvtxRangePop(); }
#else
ProfilerRange::ProfilerRange(const char* /*operation*/, const ObjectName& /*name*/) {}
ProfilerRange::~ProfilerRange() = default;
#endif

}  // namespace objwire::client
