// cuObjClient::getMemoryType, which asks the CUDA driver without linking or loading it.
#include <dlfcn.h>

#include "cuobjclient.h"

namespace {

// These numbers are from the CUDA driver API's manual.
constexpr int attribute_memory_type = 2;
constexpr int attribute_is_managed = 8;
constexpr unsigned memory_type_device = 2;
constexpr unsigned memory_type_array = 3;

/// An attribute of a pointer, or 0 if the driver does not know the pointer.
unsigned pointer_attribute(void* driver, int attribute, const void* pointer) {
  using Query = int(unsigned count, int* attributes, void** values, unsigned long long pointer);
  auto* const query = reinterpret_cast<Query*>(::dlsym(driver, "cuPointerGetAttributes"));
  unsigned value = 0;
  void* destination = &value;
  if (query == nullptr || query(1, &attribute, &destination, reinterpret_cast<std::uintptr_t>(pointer)) != 0) return 0;
  return value;
}

}  // namespace

cuObjMemoryType_t cuObjClient::getMemoryType(const void* ptr) {
  if (ptr == nullptr) return CUOBJ_MEMORY_INVALID;
  // A process that has not loaded the driver has no CUDA memory.
  void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return CUOBJ_MEMORY_SYSTEM;
  const unsigned type = pointer_attribute(driver, attribute_memory_type, ptr);
  const bool is_managed = pointer_attribute(driver, attribute_is_managed, ptr) != 0;
  ::dlclose(driver);
  if (is_managed || type == memory_type_array) return CUOBJ_MEMORY_CUDA_MANAGED;
  return type == memory_type_device ? CUOBJ_MEMORY_CUDA_DEVICE : CUOBJ_MEMORY_SYSTEM;
}
