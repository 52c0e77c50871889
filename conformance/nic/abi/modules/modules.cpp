// Preloaded on a kernel that has no /proc/modules, as in a small virtual machine. NVIDIA's libcufile reads that file
// to look for its drivers, and never finishes starting if the file is missing. Here it finds an empty one.
#include <dlfcn.h>

#include <cstring>

namespace {

// The functions are declared here, and not by <cstdio>, which may rename one to the other.
using Open = void* (*)(const char*, const char*);

void* open_with(const char* function, const char* path, const char* mode) {
  const bool is_module_list = path != nullptr && std::strcmp(path, "/proc/modules") == 0;
  return reinterpret_cast<Open>(::dlsym(RTLD_NEXT, function))(is_module_list ? "/dev/null" : path, mode);
}

}  // namespace

extern "C" void* fopen(const char* path, const char* mode) { return open_with("fopen", path, mode); }
extern "C" void* fopen64(const char* path, const char* mode) { return open_with("fopen64", path, mode); }
