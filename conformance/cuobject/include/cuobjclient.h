// objwire's libcuobjclient: the client side of the cuObject API, over plain verbs. It needs C++14 or later.
// It is written from NVIDIA's public manual and from open-source callers, and is not NVIDIA's code.
// docs/cuobject.md lists what is left out.
// SPDX-License-Identifier: Apache-2.0
#ifndef OBJWIRE_CUOBJCLIENT_H
#define OBJWIRE_CUOBJCLIENT_H

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>

#include "objwire_cuobject.h"

// The library needs no CUDA. Where the toolkit is on the include path, callers expect this header to bring it in.
#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

#if __has_include(<cuda.h>) && __has_include(<cufile.h>)
#include <cufile.h>
#else
/// The token that a callback gets. The type is cuFile's.
typedef struct cufileRDMAInfo {
  int version;
  int desc_len;  // It counts the final NUL.
  const char* desc_str;
} cufileRDMAInfo_t;
#endif

#define CUOBJ_CLIENT_MAJOR_VERSION 1
#define CUOBJ_CLIENT_MINOR_VERSION 2

#define CUOBJ_MAX_MEMORY_REG_SIZE 0xffff0000ULL  // 4 GiB less 64 KiB.
#define OBJ_RDMA_V1 "CUOBJ"

typedef enum cuObjMemoryType_enum {
  CUOBJ_MEMORY_SYSTEM = 0,
  CUOBJ_MEMORY_CUDA_MANAGED = 1,
  CUOBJ_MEMORY_CUDA_DEVICE = 2,
  CUOBJ_MEMORY_UNKNOWN = 3,
  CUOBJ_MEMORY_INVALID = 4
} cuObjMemoryType_t;

/// Each callback sends the request, and returns the number of bytes moved or a negative errno.
/// `handle` and `rdma_info` last until it returns. The token's text stays good while the memory is registered.
typedef struct CUObjIOOps {
  ssize_t (*get)(const void* handle, char* ptr, size_t size, loff_t offset, const cufileRDMAInfo_t* rdma_info);
  ssize_t (*put)(const void* handle, const char* ptr, size_t size, loff_t offset, const cufileRDMAInfo_t* rdma_info);
} CUObjOps_t;

/// Registers memory, and makes tokens for it. Registrations belong to the process: any client can use them, and they
/// outlive the client that made them. Every member is thread-safe.
class OBJWIRE_CUOBJECT_API cuObjClient {
 public:
  /// Copies `ops`. A callback that is never needed may be null.
  cuObjClient(CUObjOps_t& ops, cuObjProto_t proto = CUOBJ_PROTO_RDMA_DC_V1);
  cuObjClient(const cuObjClient&) = delete;
  cuObjClient& operator=(const cuObjClient&) = delete;
  ~cuObjClient();

  bool isConnected();

  /// Registers 1 to CUOBJ_MAX_MEMORY_REG_SIZE bytes, for both remote reads and remote writes.
  /// Fails for managed memory, and if a registration already starts at `ptr`.
  cuObjErr_t cuMemObjGetDescriptor(void* ptr, size_t size);
  /// Deregisters, which is the only way to revoke a token. It always reports success.
  cuObjErr_t cuMemObjPutDescriptor(void* ptr);
  /// The number of registered bytes from `ptr` on, or -1 if there are none.
  ssize_t cuMemObjGetMaxRequestCallbackSize(void* ptr);

  /// Makes a token for `size` bytes at `buffer_offset` in the registration that starts at `ptr`.
  /// Its rkey opens the whole registration, in both directions.
  cuObjErr_t cuMemObjGetRDMAToken(void* ptr, size_t size, size_t buffer_offset, cuObjOpType_t operation,
                                  char** desc_str_out);
  /// Frees the string. A copy of the token goes on working.
  cuObjErr_t cuMemObjPutRDMAToken(char* desc_str);

  /// Calls the callback once, on this thread, with a token for `size` registered bytes at `ptr`, and returns its count.
  /// Returns -1 if that cannot be done, or if the callback fails. As the manual has it, the result is +1 if `ctx` or
  /// `ptr` is null, `size` is 0 or an offset is negative. The offsets are reserved, and have no other effect.
  ssize_t cuObjGet(void* ctx, void* ptr, size_t size, loff_t offset = 0, loff_t buf_offset = 0);
  ssize_t cuObjPut(void* ctx, void* ptr, size_t size, loff_t offset = 0, loff_t buf_offset = 0);
  /// The `ctx` of the call whose callback got `handle`, or null if that call has ended.
  static void* getCtx(const void* handle);

  /// Asks the CUDA driver, if the process has loaded it. Otherwise all memory is the system's.
  static cuObjMemoryType_t getMemoryType(const void* ptr);

  /// Sets the log of clients that are made later, which `os` must outlive. `use_OTEL` is ignored.
  static void setupTelemetry(bool use_OTEL, std::ostream* os);
  /// Goes back to the standard error stream.
  static void shutdownTelemetry();
  /// Takes an OR of the CUOBJ_LOG_PATH flags. Only errors are logged by default.
  static void setTelemFlags(unsigned flags);

 private:
  struct State;
  State* state_;
};

#endif
