#include "cuda/driver.hpp"

#include <dlfcn.h>

#include <map>
#include <mutex>

namespace objwire::cuda {
namespace {

Result<Driver> load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) return fail(ErrorKind::system, "there is no CUDA driver: {}", dlerror());
  const char* missing = nullptr;
  const auto find = [&]<typename Call>(Call& call, const char* name) {
    call = reinterpret_cast<Call>(dlsym(library, name));
    if (!call) missing = name;
  };
  Driver calls{};
  find(calls.init, "cuInit");
  find(calls.error_text, "cuGetErrorString");
  find(calls.device_at, "cuDeviceGet");
  find(calls.device_name, "cuDeviceGetName");
  find(calls.device_attribute, "cuDeviceGetAttribute");
  find(calls.retain_primary, "cuDevicePrimaryCtxRetain");
  find(calls.push, "cuCtxPushCurrent_v2");
  find(calls.pop, "cuCtxPopCurrent_v2");
  find(calls.context_id, "cuCtxGetId");
  find(calls.pointer_attributes, "cuPointerGetAttributes");
  find(calls.set_pointer_attribute, "cuPointerSetAttribute");
  find(calls.export_range, "cuMemGetHandleForAddressRange");
  find(calls.flush_writes, "cuFlushGPUDirectRDMAWrites");
  find(calls.create_stream, "cuStreamCreate");
  find(calls.await_stream, "cuStreamSynchronize");
  find(calls.copy_in, "cuMemcpyHtoDAsync_v2");
  find(calls.copy_out, "cuMemcpyDtoHAsync_v2");
  find(calls.allocate, "cuMemAlloc_v2");
  find(calls.free, "cuMemFree_v2");
  if (missing) return fail(ErrorKind::system, "the CUDA driver lacks {}: it must be for CUDA 12 or later", missing);
  find(calls.context_flags, "cuCtxGetFlags");
  find(calls.set_context_flags, "cuCtxSetFlags");
  TRY(calls.check(calls.init(0), "cannot start the CUDA driver"));
  return calls;
}

}  // namespace

Result<void> Driver::check(Status status, std::string_view action) const {
  if (status == 0) return {};
  const char* text = nullptr;
  error_text(status, &text);
  return fail(ErrorKind::system, "{}: {} (CUDA error {})", action, text ? text : "unknown", status);
}

Result<Context> Driver::primary_context(int ordinal) const {
  static std::mutex mutex;
  static auto& retained = *new std::map<int, Context>;
  const std::lock_guard lock(mutex);
  Context& context = retained[ordinal];
  std::uint64_t id = 0;
  // A reset of the device ends its context.
  if (context && context_id(context, &id) == 0) return context;
  int device = 0;
  TRY(check(device_at(&device, ordinal), "cannot find the GPU"));
  TRY(check(retain_primary(&context, device), "cannot make a CUDA context"));
  return context;
}

const Result<Driver>& driver() {
  static const auto& loaded = *new Result<Driver>(load());
  return loaded;
}

}  // namespace objwire::cuda
