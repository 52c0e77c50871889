// Preloaded on a kernel that has no /proc/modules, as in a small virtual machine. NVIDIA's libcufile reads that file
// to look for its drivers, and never finishes starting if the file is missing. Here it finds an empty one.
#include <dlfcn.h>

#include <cstring>

namespace {

// The functions are declared here, and not by <cstdio>, which may rename one to the other.
using Open = void* (*)(const char*, const char*);

// The look-up is made as this library loads, since a later dlsym would clear the program's dlerror. Another library's
// initialiser may need it sooner. In a 64-bit program, fopen and fopen64 are the same function.
Open look_up() noexcept { return reinterpret_cast<Open>(::dlsym(RTLD_NEXT, "fopen64")); }
const Open next_fopen = look_up();

void* open_file(const char* path, const char* mode) {
  const bool is_module_list = path != nullptr && std::strcmp(path, "/proc/modules") == 0;
  return (next_fopen != nullptr ? next_fopen : look_up())(is_module_list ? "/dev/null" : path, mode);
}

}  // namespace

extern "C" void* fopen(const char* path, const char* mode) { return open_file(path, mode); }
extern "C" void* fopen64(const char* path, const char* mode) { return open_file(path, mode); }
