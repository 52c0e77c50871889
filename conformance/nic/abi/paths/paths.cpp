// Preloaded, so that a program finds the fabric's files where it looks for a card's, under /sys and /dev. That takes
// neither root nor a mount namespace. A program that makes its own system calls, as Go's do, is not affected.
//
// No header that declares the replaced functions is included, since it could rename one to another.
#include <dlfcn.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstring>

extern "C" {
char* getenv(const char* name);
long syscall(long number, ...);
const char* ibv_get_sysfs_path();
int ibv_read_sysfs_file(const char* directory, const char* file, char* buffer, std::size_t size);
}

namespace {

// Every replaced function takes at most five numbers or pointers, and returns one.
using Word = void*;
using Function = Word (*)(Word, Word, Word, Word, Word);

constexpr std::size_t longest_path = 4096;

bool starts_with(const char* text, const char* start) { return std::strncmp(text, start, std::strlen(start)) == 0; }

bool is_cards_path(const char* path) {
  return starts_with(path, "/sys/class/infiniband") || starts_with(path, "/dev/infiniband");
}

bool is_port_state(const char* path) {
  const char* tail = std::strstr(path, "/ports/1/");
  return tail != nullptr && std::strstr(path, "/sys/class/infiniband/mlx5_") != nullptr &&
         (std::strcmp(tail, "/ports/1/state") == 0 || std::strcmp(tail, "/ports/1/phys_state") == 0);
}

/// Writes the path of the fabric's own file. Returns false if there is no fabric.
bool translate(const char* path, bool opens, char (&result)[longest_path]) {
  const char* tree = getenv("OBJWIRE_FABRIC") != nullptr ? ibv_get_sysfs_path() : "/sys";
  const std::size_t root = std::strlen(tree) - std::strlen("/sys");
  const std::size_t kept = is_cards_path(path) ? root : 0;
  const std::size_t length = kept + std::strlen(path);
  if (root == 0 || length + sizeof ".down" > longest_path) return false;
  std::memcpy(result, tree, kept);
  std::memcpy(result + kept, path, length - kept + 1);
  if (!opens || !is_port_state(result)) return true;

  // A link can be down for some processes and not for others, so the state comes from one of two files.
  char* name = std::strrchr(result, '/');
  char state[32];
  *name = '\0';
  const bool is_down = ibv_read_sysfs_file(result, "state", state, sizeof state) > 0 && state[0] == '1';
  *name = '/';
  if (is_down) std::memcpy(result + length, ".down", sizeof ".down");
  return true;
}

// Apart from call(), so that every other path costs no stack.
[[gnu::noinline]] Word call_translated(Function real, Word (&words)[5], std::size_t place, bool opens) {
  char translated[longest_path];
  if (translate(static_cast<const char*>(words[place]), opens, translated)) words[place] = translated;
  return real(words[0], words[1], words[2], words[3], words[4]);
}

Word call(Function real, Word (&words)[5], std::size_t place, bool opens) {
  const auto* path = static_cast<const char*>(words[place]);
  if (path != nullptr && (is_cards_path(path) || (opens && is_port_state(path))))
    return call_translated(real, words, place, opens);
  return real(words[0], words[1], words[2], words[3], words[4]);
}

Function next(Function& known, const char* name) noexcept {
  Function found = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (found != nullptr) return found;
  found = reinterpret_cast<Function>(::dlsym(RTLD_NEXT, name));
  __atomic_store_n(&known, found, __ATOMIC_RELAXED);
  return found;
}

// Programs that were built before glibc 2.33 call __xstat and its kin, which dlsym no longer finds.
int stat_at(long folder, const char* path, Word status, long flags) {
  char translated[longest_path];
  const bool is_ours = path != nullptr && is_cards_path(path) && translate(path, false, translated);
  return static_cast<int>(syscall(SYS_newfstatat, folder, is_ours ? translated : path, status, flags));
}

constexpr long working_folder = -100;  // AT_FDCWD
constexpr long no_follow = 0x100;      // AT_SYMLINK_NOFOLLOW

}  // namespace

// `place` is the position of the path among the function's arguments. Each real function is looked up as this library
// loads, unless another library's initialiser calls it sooner. A later dlsym would clear the program's dlerror, and
// would crash ThreadSanitizer while it writes a report.
#define REPLACE(name, place, opens)                              \
  static Function name##_next = next(name##_next, #name);        \
  extern "C" Word name(Word a, Word b, Word c, Word d, Word e) { \
    Word words[] = {a, b, c, d, e};                              \
    return call(next(name##_next, #name), words, place, opens);  \
  }
#define REPLACE_BOTH(name, place, opens) REPLACE(name, place, opens) REPLACE(name##64, place, opens)

REPLACE_BOTH(open, 0, true)
REPLACE_BOTH(openat, 1, true)
REPLACE_BOTH(fopen, 0, true)
REPLACE(__open_2, 0, true)
REPLACE(__open64_2, 0, true)
REPLACE(__openat_2, 1, true)
REPLACE(__openat64_2, 1, true)
REPLACE_BOTH(stat, 0, false)
REPLACE_BOTH(lstat, 0, false)
REPLACE_BOTH(fstatat, 1, false)
REPLACE_BOTH(scandir, 0, false)
REPLACE_BOTH(glob, 0, false)
REPLACE(statx, 1, false)
REPLACE(access, 0, false)
REPLACE(faccessat, 1, false)
REPLACE(opendir, 0, false)
REPLACE(chdir, 0, false)
REPLACE(readlink, 0, false)
REPLACE(realpath, 0, false)
REPLACE(__realpath_chk, 0, false)
REPLACE(getxattr, 0, false)
REPLACE(lgetxattr, 0, false)

extern "C" {
int __xstat(int /*version*/, const char* path, Word status) { return stat_at(working_folder, path, status, 0); }
int __xstat64(int /*version*/, const char* path, Word status) { return stat_at(working_folder, path, status, 0); }
int __lxstat(int /*version*/, const char* path, Word status) {
  return stat_at(working_folder, path, status, no_follow);
}
int __lxstat64(int /*version*/, const char* path, Word status) {
  return stat_at(working_folder, path, status, no_follow);
}
}
