// A stand-in for libcuda.so.1, for tests on a machine with no GPU. It runs no kernels, and shows nothing about a GPU.
// Its "device" memory faults when the CPU touches it, and a copy happens only when its stream is awaited or polled.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace {

using Address = std::uint64_t;
using Clock = std::chrono::steady_clock;

constexpr int invalid = 1;
constexpr int no_memory = 2;
constexpr int no_context = 201;
constexpr int not_ready = 600;
constexpr int already_pinned = 712;
constexpr std::size_t page = 4096;
constexpr std::size_t skew = 512;  // As on a GPU, an allocation need not start a page.

struct Allocation {
  std::size_t size;
  int file;
  std::uint64_t id;
  bool from_pool = false;
};
struct Copy {
  long call;
  Address device;
  const void* host;
  std::size_t size;
};
struct Stream {
  std::vector<Copy> pending;
  Clock::time_point due;
};
struct Handle {
  char path[56];
  std::size_t size;
};

struct State {
  std::mutex mutex;
  std::map<Address, Allocation> allocations;
  std::map<const char*, std::size_t> pinned;
  std::uint64_t last_id = 0;
};
State& state = *new State;
thread_local int entered = 0;

/// Needs the lock.
const std::pair<const Address, Allocation>* holding(Address address, std::size_t size) {
  const auto after = state.allocations.upper_bound(address);
  if (after == state.allocations.begin()) return nullptr;
  const auto& found = *std::prev(after);
  return address - found.first + size <= found.second.size ? &found : nullptr;
}

int adopt(Address* address, std::size_t size, int file) {
  if (entered == 0) return no_context;
  void* start = ::mmap(nullptr, size + skew, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (file < 0 || start == MAP_FAILED) return no_memory;
  *address = reinterpret_cast<Address>(start) + skew;
  const std::lock_guard lock(state.mutex);
  state.allocations[*address] = {size, file, ++state.last_id};
  return 0;
}

int release(Address address) {
  const std::lock_guard lock(state.mutex);
  const auto found = state.allocations.extract(address);
  if (!found) return invalid;
  ::close(found.mapped().file);
  return ::munmap(std::bit_cast<void*>(address - skew), found.mapped().size + skew);
}

int enqueue(Stream* stream, const Copy& copy) {
  if (entered == 0) return no_context;
  const std::lock_guard lock(state.mutex);
  if (stream == nullptr || holding(copy.device, copy.size) == nullptr) return invalid;
  stream->pending.push_back(copy);
  stream->due = Clock::now() + std::chrono::milliseconds(1);
  return 0;
}

template <class Value>
int give(void* to, Value value) {
  std::memcpy(to, static_cast<const void*>(&value), sizeof(Value));
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuGetErrorString(int /*status*/, const char** text) {
  *text = "refused by the stand-in";
  return 0;
}
int cuDeviceGet(int* device, int ordinal) { return ordinal == 0 ? give(device, 0) : invalid; }
int cuDeviceGetName(char* name, int capacity, int /*device*/) {
  std::snprintf(name, capacity, "a stand-in, not a GPU");
  return 0;
}
int cuDeviceGetPCIBusId(char* id, int capacity, int /*device*/) {
  std::snprintf(id, capacity, "0000:00:00.0");
  return 0;
}
int cuDeviceGetByPCIBusId(int* device, const char* /*id*/) { return give(device, 0); }
/// It has dma-buf, and needs writes flushed.
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return give(value, attribute == 124 || attribute == 117 ? 1 : 0);
}
int cuFlushGPUDirectRDMAWrites(int /*target*/, int /*scope*/) { return entered == 0 ? no_context : 0; }

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  *context = &state;
  return 0;
}
int cuCtxGetId(void* context, std::uint64_t* id) { return context == &state ? give(id, std::uint64_t{1}) : no_context; }
int cuCtxPushCurrent_v2(void* context) {
  if (context != &state) return no_context;
  ++entered;
  return 0;
}
int cuCtxPopCurrent_v2(void** /*context*/) { return entered-- > 0 ? 0 : no_context; }

int cuMemAlloc_v2(Address* address, std::size_t size) {
  const int file = ::memfd_create("stand-in", MFD_CLOEXEC);
  return ::ftruncate(file, static_cast<off_t>(size)) == 0 ? adopt(address, size, file) : no_memory;
}
int cuMemAllocAsync(Address* address, std::size_t size, Stream* /*stream*/) {
  const int status = cuMemAlloc_v2(address, size);
  const std::lock_guard lock(state.mutex);
  if (status == 0) state.allocations[*address].from_pool = true;
  return status;
}
int cuMemFree_v2(Address address) { return release(address); }

int cuPointerGetAttributes(unsigned count, const int* attributes, void** values, Address address) {
  const std::lock_guard lock(state.mutex);
  const auto* found = holding(address, 1);
  for (unsigned index = 0; index < count && found != nullptr; ++index) {
    switch (attributes[index]) {
      case 1: give(values[index], reinterpret_cast<std::uintptr_t>(&state)); break;
      case 2: give(values[index], 2U); break;
      case 7: give(values[index], found->second.id); break;
      case 11:
      case 19: give(values[index], found->first); break;
      case 12:
      case 18: give(values[index], found->second.size); break;
      case 15: give(values[index], found->second.from_pool ? 0U : 1U); break;
      default: give(values[index], 0U);
    }
  }
  return 0;
}
int cuPointerSetAttribute(const void* /*value*/, int /*attribute*/, Address /*address*/) { return 0; }

int cuMemGetHandleForAddressRange(int* fd, Address address, std::size_t size, int /*type*/, std::uint64_t /*flags*/) {
  if (entered == 0) return no_context;
  if (address % page != 0 || size % page != 0) return invalid;
  char name[48];
  std::snprintf(name, sizeof name, "dmabuf:cuda:%#lx", address);
  *fd = ::memfd_create(name, MFD_CLOEXEC);
  return ::ftruncate(*fd, static_cast<off_t>(size)) == 0 ? 0 : no_memory;
}

int cuIpcGetMemHandle(Handle* handle, Address address) {
  const std::lock_guard lock(state.mutex);
  const auto found = state.allocations.find(address);
  if (found == state.allocations.end()) return invalid;
  std::snprintf(handle->path, sizeof handle->path, "/proc/%d/fd/%d", ::getpid(), found->second.file);
  handle->size = found->second.size;
  return 0;
}
int cuIpcOpenMemHandle_v2(Address* address, Handle handle, unsigned /*flags*/) {
  return adopt(address, handle.size, ::open(handle.path, O_RDWR | O_CLOEXEC));
}
int cuIpcCloseMemHandle(Address address) { return release(address); }

int cuMemHostAlloc(void** memory, std::size_t size, unsigned /*flags*/) {
  *memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return *memory == MAP_FAILED ? no_memory : 0;
}
int cuMemHostRegister_v2(const char* memory, std::size_t size, unsigned /*flags*/) {
  const std::lock_guard lock(state.mutex);
  return state.pinned.emplace(memory, size).second ? 0 : already_pinned;
}
int cuMemHostUnregister(const char* memory) {
  const std::lock_guard lock(state.mutex);
  return state.pinned.erase(memory) == 1 ? 0 : invalid;
}

int cuStreamCreate(Stream** stream, unsigned flags) {
  if (flags != 1) return invalid;  // Any other stream would wait for the program's kernels.
  *stream = new Stream;
  return 0;
}
int cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t size, Stream* stream) {
  return enqueue(stream, {SYS_pwrite64, to, from, size});
}
int cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t size, Stream* stream) {
  return enqueue(stream, {SYS_pread64, from, to, size});
}
int cuStreamSynchronize(Stream* stream) {
  const std::lock_guard lock(state.mutex);
  int status = 0;
  for (const Copy& copy : stream->pending) {
    const auto* found = holding(copy.device, copy.size);
    if (found == nullptr || ::syscall(copy.call, found->second.file, copy.host, copy.size,
                                      copy.device - found->first) != static_cast<long>(copy.size)) {
      status = invalid;
    }
  }
  stream->pending.clear();
  return status;
}
int cuStreamQuery(Stream* stream) { return Clock::now() < stream->due ? not_ready : cuStreamSynchronize(stream); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
