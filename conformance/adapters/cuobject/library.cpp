// Written from NVIDIA's public "cuObjClient API Specification".
#include "library.hpp"

#include <cuobjclient.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>

namespace sample {
namespace {

bool remapping = true;

cuObjClient& library() {
  static CUObjOps_t no_callbacks{};
  static cuObjClient client(no_callbacks, CUOBJ_PROTO_RDMA_DC_V1);
  return client;
}

// A token's address is the pointer that was registered, and a card may reuse an rkey. So that an old token never comes
// back to life (INV-3), each registration gets the buffer's pages at addresses that no earlier one had.
std::span<std::byte> map_again(std::byte* first_page, std::size_t size) {
  static std::uintptr_t next = std::uintptr_t{1} << 45;
  void* const fresh = reinterpret_cast<void*>(next);
  next += (size / 65536 + 2) * 65536;
  if (mmap(fresh, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != fresh ||
      mremap(first_page, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, fresh) != fresh) {
    throw std::runtime_error("cannot map the buffer at a fresh address");
  }
  return {static_cast<std::byte*>(fresh), size};
}

}  // namespace

void start_library(bool remap) {
  remapping = remap;
  if (!library().isConnected()) throw std::runtime_error("libcuobjclient found no RDMA device: see its log");
}

Registration::Registration(std::span<std::byte> buffer) : start_(buffer.data()) {
  if (remapping) {
    const std::size_t skip = reinterpret_cast<std::uintptr_t>(start_) % static_cast<std::size_t>(getpagesize());
    alias_ = map_again(buffer.data() - skip, skip + buffer.size());
    start_ = alias_.data() + skip;
  }
  if (library().cuMemObjGetDescriptor(start_, buffer.size()) != CU_OBJ_SUCCESS) {
    if (remapping) munmap(alias_.data(), alias_.size());
    throw std::runtime_error("cuMemObjGetDescriptor failed");
  }
}

Registration::~Registration() {
  library().cuMemObjPutDescriptor(start_);
  if (remapping) munmap(alias_.data(), alias_.size());
}

std::string Registration::token(std::size_t offset, std::size_t size, bool put) const {
  char* text = nullptr;
  if (library().cuMemObjGetRDMAToken(start_, size, offset, put ? CUOBJ_PUT : CUOBJ_GET, &text) != CU_OBJ_SUCCESS) {
    throw std::runtime_error("cuMemObjGetRDMAToken failed");
  }
  std::string token = text;
  library().cuMemObjPutRDMAToken(text);
  return token;
}

}  // namespace sample
