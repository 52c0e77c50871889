// Both headers as C++14, after declarations that callers make for themselves.
#include <sys/types.h>

typedef off_t loff_t;
struct rdma_buffer;

#include <cuobjclient.h>
#include <cuobjserver.h>

namespace caller {
enum cuObjOpType_enum { CUOBJ_GET, CUOBJ_PUT };  // This compiles only if the library's enumerators are not macros.
}

/// Writes one byte, with the argument types that NooBaa uses. They must choose the overload with no poll_delay.
ssize_t write_from_cxx14(cuObjServer& server, rdma_buffer* buffer, uint64_t address, const std::string& token,
                         uint16_t channel, loff_t offset) {
  return server.handleGetObject("key", buffer, address, 1, token, channel, offset);
}
