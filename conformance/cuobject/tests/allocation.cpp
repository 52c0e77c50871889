// Running out of memory. This file replaces operator new for the whole program, the two libraries included.
#include <cstdlib>
#include <new>

#include "rig.hpp"

namespace {
thread_local bool next_allocation_fails = false;
}

void* operator new(std::size_t size) {
  void* const memory = next_allocation_fails ? nullptr : std::malloc(size > 0 ? size : 1);
  next_allocation_fails = false;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }

void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

TEST_CASE_FIXTURE(Rig, "a transfer that finds no memory gives ENOMEM") {
  next_allocation_fails = true;
  const ssize_t result = get(token);
  CHECK(result == -ENOMEM);
  CHECK(is_untouched());
  CHECK(get(token) == buffer_size);
}

TEST_CASE_FIXTURE(Rig, "a registration that finds no memory gives null") {
  next_allocation_fails = true;
  const rdma_buffer* const result = server.registerBuffer(local.data(), 1);
  CHECK(result == nullptr);
}
