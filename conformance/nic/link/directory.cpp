#include "link/directory.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <charconv>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "link/sysfs.hpp"

namespace objwire::nic {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t first_qpn = 0x100;
constexpr std::uint32_t qpn_limit = 0xffffff;

/// The node of each queue pair number is stored past the mapped part of the state file.
off_t qpn_offset(std::uint32_t qpn) { return static_cast<off_t>(sizeof(Layout) + qpn * sizeof(std::uint32_t)); }

void* map(const Fd& file, std::size_t length) {
  void* address = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  checked(address == MAP_FAILED ? -1 : 0, "map the fabric's state");
  return address;
}

struct flock owner_byte(std::uint32_t owner) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = owner, .l_len = 1};
}

/// Lets one process at a time make the fabric.
class Founder {
 public:
  explicit Founder(const Fd& directory) : directory_(directory) {
    const auto deadline = Clock::now() + std::chrono::seconds(30);
    while (::flock(directory_.get(), LOCK_EX | LOCK_NB) != 0) {
      require(errno == EWOULDBLOCK && Clock::now() < deadline, "lock the directory", errno);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  ~Founder() { ::flock(directory_.get(), LOCK_UN); }

 private:
  const Fd& directory_;
};

std::string socket_name(std::uint32_t node) { return "nodes/" + std::to_string(node); }

sockaddr_un socket_address(const fs::path& path, const Fd& directory, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string text = path / name;
  if (text.size() >= sizeof address.sun_path) text = "/proc/self/fd/" + std::to_string(directory.get()) + "/" + name;
  text.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

Fd new_socket() {
  return Fd(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "create a socket"));
}

std::uint32_t number_from(const char* variable, std::uint32_t fallback) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return fallback;
  const char* end = text + std::strlen(text);
  const auto parsed = std::from_chars(text, end, fallback);
  if (parsed.ptr != end || parsed.ec != std::errc{})
    refuse(EINVAL, std::string(variable) + " is not a number: " + text);
  return fallback;
}

}  // namespace

std::uint32_t label_from_environment() { return number_from("OBJWIRE_NIC_LABEL", 0); }

Directory Directory::of_environment() {
  const char* path = std::getenv("OBJWIRE_FABRIC");
  require(path != nullptr && *path != '\0', "OBJWIRE_FABRIC is not set; run the program with `objwire exec`", ENOSYS);
  return {path, {.devices = number_from("OBJWIRE_NIC_DEVICES", 2)}};
}

void Unmap::operator()(void* address) const { ::munmap(address, length); }

Directory::Directory(const fs::path& path, const Settings& settings) try : path_(fs::absolute(path)) {
  if (fs::create_directories(path_)) fs::permissions(path_, fs::perms::owner_all);
  directory_ = Fd(checked(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open the directory"));
  // Whoever may write to the directory may use the fabric.
  const auto writers = static_cast<unsigned>(fs::status(path_).permissions()) & 0222U;
  file_mode_ = static_cast<fs::perms>(writers | writers << 1U);
  if (!fs::exists(path_ / "state")) {
    const Founder founder(directory_);
    if (!fs::exists(path_ / "state")) create(Topology::of(settings));
  }
  state_ = open_state();
  const char* mismatch = "it was made by another version of the NIC; use a new directory";
  require(fs::file_size(path_ / "state") >= sizeof(Layout), mismatch, EPROTO);
  shared_ = {static_cast<Layout*>(map(state_, sizeof(Layout))), Unmap{sizeof(Layout)}};
  require(shared_->version == layout_version && shared_->topology.devices <= max_devices, mismatch, EPROTO);
} catch (const std::system_error& error) {
  const std::string reason = error.what();
  refuse(error.code().value(),
         "cannot join the fabric in " + path.string() + ": " + reason.substr(0, reason.rfind(": ")));
}

Fd Directory::open_state() const {
  return Fd(checked(::openat(directory_.get(), "state", O_RDWR | O_CLOEXEC), "open its state"));
}

fs::perms Directory::folder_mode() const {
  return file_mode_ | static_cast<fs::perms>((static_cast<unsigned>(file_mode_) & 0222U) >> 1U);
}

void Directory::write_trees(const Topology& topology) const { write_sysfs(path_, topology, file_mode_, folder_mode()); }

void Directory::create(const Topology& topology) const {
  write_trees(topology);
  for (const char* folder : {"nodes", "cm"}) {
    fs::create_directory(path_ / folder);
    fs::permissions(path_ / folder, folder_mode());
  }

  const fs::path draft = path_ / "state.new";
  const Fd file(checked(::open(draft.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), "create its state"));
  // Allocated now, since a full disk would later be a SIGBUS in someone else's program.
  if (const int code = ::posix_fallocate(file.get(), 0, sizeof(Layout))) refuse(code, "allocate its state");
  const std::unique_ptr<Layout, Unmap> layout(static_cast<Layout*>(map(file, sizeof(Layout))), Unmap{sizeof(Layout)});
  layout->version = layout_version;
  layout->topology = topology;
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(&layout->mutex, &attributes);
  ::pthread_mutexattr_destroy(&attributes);
  fs::permissions(draft, file_mode_);
  fs::rename(draft, path_ / "state");
}

Directory::Lock::Lock(const Directory& directory, std::optional<std::chrono::seconds> patience)
    : shared_(directory.shared()) {
  int code = 0;
  if (patience) {
    timespec deadline{};
    ::clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += patience->count();
    code = ::pthread_mutex_timedlock(&shared_.mutex, &deadline);
  } else {
    code = ::pthread_mutex_lock(&shared_.mutex);
  }
  if (code == EOWNERDEAD) code = ::pthread_mutex_consistent(&shared_.mutex);
  require(code == 0, "cannot lock the fabric; is one of its processes stopped?", code);
}

Directory::Lock::~Lock() { ::pthread_mutex_unlock(&shared_.mutex); }

void Directory::log(Record record) {
  bool watched = false;
  {
    const Lock state(*this);
    record.sequence = ++state->last_sequence;
    state->log[state->logged % log_capacity] = record;
    publish();
    ++state->logged;
    if (record.kind == EventKind::accessed) {
      Fabric::Counters& counters = state->counters;
      ++counters.operations;
      (record.subject.opcode == Opcode::read ? counters.bytes_read : counters.bytes_written) += record.outcome.moved;
    }
    watched = std::exchange(state->log_watched, false);
    if (watched) ++state->log_signal;
  }
  if (watched) ::syscall(SYS_futex, &shared_->log_signal, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void Directory::await_log(std::uint32_t seen, Clock::duration limit) const {
  // In slices, since a writer can die between adding its record and waking us.
  const std::chrono::nanoseconds slice = std::min<Clock::duration>(limit, std::chrono::milliseconds(250));
  const timespec wait{.tv_sec = 0, .tv_nsec = slice.count()};
  ::syscall(SYS_futex, &shared_->log_signal, FUTEX_WAIT, seen, &wait, nullptr, 0);
}

std::uint32_t Directory::claim_qpn(std::uint32_t node) {
  const Lock state(*this);
  for (std::uint32_t tries = first_qpn; tries < qpn_limit; ++tries) {
    const std::uint32_t qpn = state->last_qpn + 1 < qpn_limit ? std::max(state->last_qpn + 1, first_qpn) : first_qpn;
    state->last_qpn = qpn;
    if (node_with(qpn) != 0) continue;
    checked(::pwrite(state_.get(), &node, sizeof node, qpn_offset(qpn)), "record a queue pair");
    return qpn;
  }
  refuse(ENOMEM, "the fabric has no queue pair number left");
}

void Directory::free_qpn(std::uint32_t qpn) {
  const std::uint32_t nobody = 0;
  checked(::pwrite(state_.get(), &nobody, sizeof nobody, qpn_offset(qpn)), "forget a queue pair");
}

std::uint32_t Directory::node_with(std::uint32_t qpn) const {
  std::uint32_t node = 0;
  return ::pread(state_.get(), &node, sizeof node, qpn_offset(qpn)) == sizeof node ? node : 0;
}

// The lock belongs to an open file that only the mapping refers to, and the mapping is not passed on by fork.
std::unique_ptr<void, Unmap> Directory::keep_alive(std::uint32_t owner) const {
  const Fd file = open_state();
  struct flock byte = owner_byte(owner);
  checked(::fcntl(file.get(), F_OFD_SETLK, &byte), "lock the fabric's state");
  std::unique_ptr<void, Unmap> mapping(map(file, 1), Unmap{1});
  checked(::madvise(mapping.get(), 1, MADV_DONTFORK), "keep a mapping from children");
  return mapping;
}

bool Directory::is_alive(std::uint32_t owner) const {
  struct flock byte = owner_byte(owner);
  return ::fcntl(state_.get(), F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

// Owners take the bytes below 2^32 of the same file.
Fd Directory::reserve(std::uint64_t first, std::uint64_t count) const {
  Fd file = open_state();
  struct flock run = {.l_type = F_WRLCK,
                      .l_whence = SEEK_SET,
                      .l_start = static_cast<off_t>((std::uint64_t{1} << 32U) + first),
                      .l_len = static_cast<off_t>(count)};
  return ::fcntl(file.get(), F_OFD_SETLK, &run) == 0 ? std::move(file) : Fd();
}

Fd Directory::listen(const std::string& name) const {
  // Named only once it listens, or connect() would take it for a dead node's.
  const std::string draft = name + ".new";
  const sockaddr_un address = socket_address(path_, directory_, draft);
  Fd socket = new_socket();
  ::unlinkat(directory_.get(), draft.c_str(), 0);
  checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind in the fabric");
  checked(::listen(socket.get(), SOMAXCONN), "listen in the fabric");
  fs::permissions(path_ / draft, file_mode_);
  fs::rename(path_ / draft, path_ / name);
  return socket;
}

Fd Directory::connect(const std::string& name) const {
  const sockaddr_un address = socket_address(path_, directory_, name);
  Fd socket = new_socket();
  return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? std::move(socket)
                                                                                                   : Fd();
}

Fd Directory::listen(std::uint32_t node) const { return listen(socket_name(node)); }

Fd Directory::connect(std::uint32_t node) const {
  Fd socket = connect(socket_name(node));
  if (!socket && errno == ECONNREFUSED) remove_socket(node);
  return socket;
}

void Directory::remove_socket(std::uint32_t node) const { ::unlinkat(directory_.get(), socket_name(node).c_str(), 0); }

std::vector<std::uint32_t> Directory::nodes() const {
  std::vector<std::uint32_t> found;
  std::error_code removed;
  for (const auto& entry : fs::directory_iterator(path_ / "nodes", removed)) {
    const std::string name = entry.path().filename();
    std::uint32_t node = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, node).ptr == end) found.push_back(node);
  }
  return found;
}

}  // namespace objwire::nic
