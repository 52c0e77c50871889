// A libcuda.so.1 with one call. The first byte of any memory says what kind of memory it is to be taken for.
#include <cstdint>

extern "C" __attribute__((visibility("default"))) int cuPointerGetAttributes(unsigned count, const int* attributes,
                                                                             void** values, std::uintptr_t pointer) {
  const char kind = *reinterpret_cast<const char*>(pointer);
  if (kind == '?') return 1;
  for (unsigned index = 0; index < count; ++index) {
    unsigned& value = *static_cast<unsigned*>(values[index]);
    if (attributes[index] == 2) value = kind == 'h' ? 1 : kind == 'a' ? 3 : 2;  // Host memory, an array, or a device's.
    if (attributes[index] == 8) value = kind == 'm' ? 1 : 0;                    // Managed.
  }
  return 0;
}
