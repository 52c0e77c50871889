// GPU buffers, as kernels see them. The suite's vectors cover the protocol on device memory; this covers CUDA.
#define DOCTEST_CONFIG_IMPLEMENT
#define FMT_USE_CONSTEXPR 1  // fmt 9 turns it off for nvcc, and then does not compile as C++20.
#include <cuda.h>
#include <cuda_runtime.h>

#include "client/pair.hpp"
#include "objwire/cuda_memory.hpp"

namespace objwire::test {
namespace {

constexpr std::size_t kSize = 3'000'001;
constexpr std::uint64_t kSpinLimitNs = 20'000'000'000;

#define CUDA(...) REQUIRE(static_cast<int>(__VA_ARGS__) == 0)
// The driver's own calls, without linking its library, which a machine with no GPU lacks.
#define DRIVER(name, ...) CUDA(entry<decltype(&name)>(#name)(__VA_ARGS__))

template <typename Call>
Call entry(const char* name) {
  void* call = nullptr;
  CUDA(cudaGetDriverEntryPointByVersion(name, &call, CUDART_VERSION, cudaEnableDefault));
  return reinterpret_cast<Call>(call);
}

__global__ void copy_bytes(const char* from, char* to, std::size_t size) {
  for (std::size_t at = threadIdx.x + blockIdx.x * blockDim.x; at < size; at += blockDim.x * gridDim.x)
    to[at] = from[at];
}

__device__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void await_byte(const volatile char* byte, char value, volatile int* seen) {
  const std::uint64_t start = nanoseconds();
  while (*byte != value && nanoseconds() - start < kSpinLimitNs) __nanosleep(1000);
  *seen = *byte == value ? 1 : 0;
}

std::string as_a_kernel_sees(const char* device, std::size_t size) {
  char* host = nullptr;
  CUDA(cudaMallocHost(&host, size));
  copy_bytes<<<64, 256>>>(device, host, size);
  CUDA(cudaDeviceSynchronize());
  std::string bytes(host, size);
  CUDA(cudaFreeHost(host));
  return bytes;
}

// Gets into `room` from byte 13, and puts from there, by each route.
void round_trips(char* room, std::size_t size) {
  Pair pair;
  std::uint64_t seed = 0;
  for (const Mode* mode : {&kHttp, &kText, &kDc, &kRc}) {
    CAPTURE(std::string(mode->route));
    Client client = pair.client(*mode);
    std::string payload = pattern(size, ++seed);
    must(client.put({{"bucket", "in"}}, buffer_of(payload)));
    CUDA(cudaMemset(room, 'x', size + 26));
    CUDA(cudaDeviceSynchronize());
    const Buffer buffer{room + 13, size, cuda_memory()};
    CHECK(must(client.get({{"bucket", "in"}}, buffer)).rdma_bytes == (mode == &kHttp ? 0 : size));
    CHECK((as_a_kernel_sees(room, size + 26) == std::string(13, 'x') + payload + std::string(13, 'x')));

    CHECK(must(client.put({{"bucket", "out"}}, buffer)).rdma_bytes == (mode == &kHttp ? 0 : size));
    std::string back(size, '\0');
    must(client.get({{"bucket", "out"}}, buffer_of(back)));
    CHECK((back == payload));
  }
}

void round_trips_in_a_new_allocation(std::size_t size) {
  char* room = nullptr;
  CUDA(cudaMalloc(&room, size + 26));
  round_trips(room, size);
  CUDA(cudaFree(room));
}

TEST_CASE("a kernel sees what a GET has put at an interior pointer, on every GPU") {
  int count = 0;
  CUDA(cudaGetDeviceCount(&count));
  while (count-- > 0) {
    CUDA(cudaSetDevice(count));
    for (const std::size_t size : {std::size_t{1}, kSize}) round_trips_in_a_new_allocation(size);
  }
}

TEST_CASE("peer memory serves where the card takes no dma-buf, and HTTP where it takes neither") {
  setenv("OBJWIRE_NIC_GPU", "peer", 1);
  round_trips_in_a_new_allocation(kSize);
  setenv("OBJWIRE_NIC_GPU", "dmabuf", 1);
  int exports = 0;
  DRIVER(cuDeviceGetAttribute, &exports, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0);
  if (exports != 0) round_trips_in_a_new_allocation(kSize);

  setenv("OBJWIRE_NIC_GPU", "none", 1);
  Pair pair;
  Client client = pair.client(kDc);
  std::string payload = pattern(kSize, 1);
  must(client.put({{"bucket", "key"}}, buffer_of(payload)));
  char* room = nullptr;
  CUDA(cudaMalloc(&room, kSize));
  CHECK(must(client.get({{"bucket", "key"}}, Buffer{room, kSize, cuda_memory()})).http_bytes == kSize);
  CHECK((as_a_kernel_sees(room, kSize) == payload));
  CUDA(cudaFree(room));
  unsetenv("OBJWIRE_NIC_GPU");
}

TEST_CASE("memory from a pool") {
  char* room = nullptr;
  CUDA(cudaMallocAsync(&room, kSize + 26, nullptr));
  // The driver does not call a pool's memory fit for peer-memory RDMA, so only a dma-buf can register it.
  int exports = 0;
  DRIVER(cuDeviceGetAttribute, &exports, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0);
  if (exports != 0) round_trips(room, kSize);

  setenv("OBJWIRE_NIC_GPU", "peer", 1);
  Pair pair;
  Client client = pair.client(kDc);
  std::string payload = pattern(kSize, 1);
  must(client.put({{"bucket", "key"}}, buffer_of(payload)));
  CHECK(must(client.get({{"bucket", "key"}}, Buffer{room, kSize, cuda_memory()})).http_bytes == kSize);
  CHECK((as_a_kernel_sees(room, kSize) == payload));
  unsetenv("OBJWIRE_NIC_GPU");
  CUDA(cudaFreeAsync(room, nullptr));
}

TEST_CASE("memory that the program has mapped, in two pieces") {
  constexpr std::size_t kPiece = 2 << 20;
  CUDA(cudaSetDevice(0));
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.allocFlags.gpuDirectRDMACapable = 1;
  CUdeviceptr start = 0;
  DRIVER(cuMemAddressReserve, &start, 4 * kPiece, 0, 0, 0);
  for (const std::size_t offset : {std::size_t{0}, kPiece}) {
    CUmemGenericAllocationHandle piece{};
    DRIVER(cuMemCreate, &piece, kPiece, &properties, 0);
    DRIVER(cuMemMap, start + offset, kPiece, 0, piece, 0);
    DRIVER(cuMemRelease, piece);
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  DRIVER(cuMemSetAccess, start, 2 * kPiece, &access, 1);
  round_trips(reinterpret_cast<char*>(start), kSize);
  // Such memory does not take SYNC_MEMOPS, so the context has to.
  unsigned flags = 0;
  DRIVER(cuCtxGetFlags, &flags);
  CHECK((flags & CU_CTX_SYNC_MEMOPS) != 0);
  // The rest of the reservation has no memory behind it.
  CHECK(cuda_memory()->prepare(reinterpret_cast<char*>(start), 2 * kPiece));
  CHECK(failure(cuda_memory()->prepare(reinterpret_cast<char*>(start), 2 * kPiece + 1)).kind ==
        ErrorKind::invalid_argument);
  DRIVER(cuMemUnmap, start, 2 * kPiece);
  DRIVER(cuMemAddressFree, start, 4 * kPiece);
}

TEST_CASE("contexts of the program's own, one after another, stay current") {
  for (int round = 0; round < 2; ++round) {
    CUcontext context = nullptr;
    CUcontext current = nullptr;
#if CUDA_VERSION >= 13000
    DRIVER(cuCtxCreate, &context, nullptr, 0, 0);
#else
    DRIVER(cuCtxCreate, &context, 0, 0);
#endif
    round_trips_in_a_new_allocation(kSize);
    DRIVER(cuCtxGetCurrent, &current);
    CHECK(current == context);
    DRIVER(cuCtxDestroy, context);
  }
}

TEST_CASE("what is not device memory is refused, with no fallback") {
  Pair pair;
  Client client = pair.client(kDc);
  std::string payload = pattern(4096, 1);
  must(client.put({{"bucket", "key"}}, buffer_of(payload)));
  const auto refusal = [&](void* pointer) {
    const Error error = failure(client.get({{"bucket", "key"}}, Buffer{pointer, 4096, cuda_memory()}));
    CHECK(error.kind == ErrorKind::invalid_argument);
    return error.message;
  };
  char* memory = nullptr;
  CHECK(refusal(payload.data()).find("is not CUDA device memory") != std::string::npos);
  CUDA(cudaMallocHost(&memory, 4096));
  CHECK(refusal(memory).find("is not CUDA device memory") != std::string::npos);
  CUDA(cudaFreeHost(memory));
  CUDA(cudaMallocManaged(&memory, 4096));
  CHECK(refusal(memory).find("managed") != std::string::npos);
  CUDA(cudaFree(memory));
  CUDA(cudaMalloc(&memory, 4096));
  CHECK(refusal(memory + 1).find("past the end") != std::string::npos);
  CUDA(cudaFree(memory));
}

TEST_CASE("a running kernel sees a GET arrive, and holds nothing up") {
  for (const Mode* mode : {&kHttp, &kDc, &kRc}) {
    CAPTURE(std::string(mode->route));
    char* room = nullptr;
    int* seen = nullptr;
    CUDA(cudaMalloc(&room, kSize + 1));
    CUDA(cudaMemset(room, 0, kSize + 1));
    CUDA(cudaMallocHost(&seen, sizeof(int)));
    CUDA(cudaDeviceSynchronize());
    *seen = -1;
    await_byte<<<1, 1>>>(room + kSize, '!', seen);
    CUDA(cudaGetLastError());
    {
      // The links, the registrations and their ends all come while it runs.
      Pair pair;
      Client client = pair.client(*mode);
      std::string payload = pattern(kSize, 1);
      std::string mark = "!";
      must(client.put({{"bucket", "key"}}, buffer_of(payload)));
      must(client.put({{"bucket", "mark"}}, buffer_of(mark)));
      must(client.get({{"bucket", "key"}}, Buffer{room, kSize, cuda_memory()}));
      must(client.put({{"bucket", "key"}}, Buffer{room, kSize, cuda_memory()}));
      must(pair.client(*mode).get({{"bucket", "mark"}}, Buffer{room + kSize, 1, cuda_memory()}));
    }
    CUDA(cudaDeviceSynchronize());
    CHECK(*seen == 1);
    CUDA(cudaFreeHost(seen));
    CUDA(cudaFree(room));
  }
}

}  // namespace
}  // namespace objwire::test

int main(int argc, char** argv) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    std::printf("SKIPPED: there is no GPU: %s\n", cudaGetErrorString(status));
    return 77;
  }
  return doctest::Context(argc, argv).run();
}
