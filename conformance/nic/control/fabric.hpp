// The emulated NIC as a test harness sees it: one log of everything that happens on a fabric, and controls over it.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace objwire::nic {

using Gid = std::array<std::uint8_t, 16>;
using TrapId = std::uint32_t;

enum class Opcode : std::uint8_t { write, read, send };

enum class EventKind : std::uint8_t {
  attached,      // A process listed the devices for the first time.
  registered,    // `address` (the IOVA), `length`, `rkey`, `access`, `file`.
  revoked,       // The same fields. Logged once no further byte can move under the key.
  posted,        // Logged by the initiator before its post call returns. `access` is that of its local memory.
  held,          // A hold trap has stopped the operation at its target. No byte of it has moved.
  accessed,      // Logged by the target after the last byte moved, or on refusal: `moved`, `status`.
  completed,     // Logged by the initiator before the completion can be polled, signalled or not: `status`.
  unsupported,   // A call that the NIC lacks: `text` names it.
  look_up_held,  // A trap holds the look-up of `target_gid`.
};

/// A file's st_dev and st_ino. Both are 0 for memory that maps no file.
using FileId = std::array<std::uint64_t, 2>;

struct Event {
  std::uint64_t sequence = 0;  // The fabric's one total order, shared with Fabric::stamp().
  EventKind kind = EventKind::attached;
  std::uint32_t node = 0;   // The process that logged it; never reused on a fabric.
  std::uint32_t label = 0;  // That process's OBJWIRE_NIC_LABEL, or 0.

  // The four events of an operation each carry all of these.
  std::uint64_t operation = 0;  // Unique on the fabric.
  Opcode opcode = Opcode::write;
  std::uint32_t source_qpn = 0;  // Queue pair numbers are unique on the fabric, and not reused until 24 bits run out.
  std::uint32_t target_qpn = 0;  // An RC queue pair or a DC target.
  Gid target_gid{};              // Zero on InfiniBand, unless the address has a global route header.
  std::uint16_t target_lid = 0;  // Zero on RoCE.
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint32_t rkey = 0;

  std::uint32_t access = 0;  // ibv_access_flags.
  FileId file{};             // The file that a registration's first byte is mapped from.
  std::uint64_t moved = 0;
  std::uint32_t status = 0;             // ibv_wc_status.
  TrapId trap = 0;                      // The trap that caught the operation, or 0.
  std::string text;                     // Why the NIC refused or failed it, or how it reached device memory.
  std::optional<std::uint64_t> digest;  // On `accessed`, while digests are on: 64-bit FNV-1a of the bytes that moved.
};

/// Catches operations as they reach their target, or registrations as they are made. An empty field matches anything.
struct Trap {
  enum class Action : std::uint8_t {
    hold,                 // Wait at the target until release(). Later work of the same queue pair waits behind it.
    delay,                // Wait at the target for `delay`.
    cut,                  // Move `bytes` bytes in all, then fail the operation that would pass that total.
    fail,                 // Move nothing, and fail.
    refuse_registration,  // Registering memory for remote access fails with ENOMEM. Only `label` is matched.
    drop,                 // Lose every packet. The initiator waits out its own time-out, but no longer than `delay`.
    hold_look_up,         // A look-up of the neighbour `gid` waits until release(). Nothing else is matched.
  };
  Action action = Action::hold;

  std::optional<Opcode> opcode;
  std::optional<std::uint32_t> target_qpn;
  std::optional<std::uint32_t> label;  // The label of the process that owns the memory.
  std::optional<std::uint32_t> rkey;
  std::uint64_t address = 0;  // With a `length` above 0: only operations that overlap these addresses.
  std::uint64_t length = 0;
  std::uint32_t limit = 0;  // Catch at most this many; 0 for no limit.

  std::chrono::microseconds delay{};
  std::uint64_t bytes = 0;
  std::uint32_t status = 12;  // What `cut` and `fail` complete with; IBV_WC_RETRY_EXC_ERR.
  bool only_dc = false;       // It lets the operations of other transports pass.
  Gid gid{};
};

struct Device {
  std::string name;  // mlx5_N
  std::string ipv4;  // The addresses by which RDMA CM finds it. On RoCE they are its GIDs too.
  std::string ipv6;
  std::uint16_t lid = 0;  // Zero on RoCE.
  unsigned mtu = 0;
  bool operator==(const Device&) const = default;
};

enum class Link : std::uint8_t { roce, infiniband };

/// What a fabric is made with.
struct Settings {
  unsigned devices = 2;
  Link link = Link::roce;
  bool grh_required = false;   // InfiniBand ports have IBV_QPF_GRH_REQUIRED, as a virtual function's do.
  bool real_timeouts = false;  // A dead path takes as long to fail as the queue pair's attributes say.
  /// The Nth IPv4 address replaces that of device N, and so does the Nth IPv6 address.
  std::vector<std::string> addresses;
  /// In bytes, for each device. The last one also applies to the remaining devices.
  std::vector<unsigned> mtus;
};

/// A handle on a fabric directory. Every member is thread-safe, and throws std::runtime_error with a clear message.
class Fabric {
 public:
  /// Joins the fabric in `directory`, making it if need be. `devices` applies only to a new fabric.
  explicit Fabric(const std::filesystem::path& directory, unsigned devices = 2);
  /// The same, but it throws if the fabric exists and has other settings.
  Fabric(const std::filesystem::path& directory, const Settings& settings);
  /// Releases this handle's traps and restores the links that it took down. The death of its process does the same.
  ~Fabric();
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;

  /// The variables that put a program on the fabric in `directory`, with the NIC's libraries in `libraries`.
  /// Search paths extend those of this process.
  static std::vector<std::pair<std::string, std::string>> environment(const std::filesystem::path& directory,
                                                                      const std::filesystem::path& libraries);

  /// Whether a fabric has been made in the directory.
  static bool exists(const std::filesystem::path& directory);

  std::vector<Device> devices() const;

  /// Takes the next sequence number, which places something that happened outside the NIC among its events.
  std::uint64_t stamp();

  struct Batch {
    std::vector<Event> events;
    std::uint64_t lost = 0;  // Events that the bounded log overwrote before they were read.
  };
  /// Returns, in order, the events from `cursor` on, and advances it. Waits up to `wait` if there are none yet.
  /// With `cursor` at 0 it starts from the oldest event kept. Every event whose sequence is below a stamp taken before
  /// the call is returned.
  Batch read(std::uint64_t& cursor, std::chrono::milliseconds wait);

  /// In force for every operation that arrives after the call returns. At least 256 can be armed at once.
  TrapId arm(const Trap& trap);
  /// Fails the operations that `trap` holds at their initiators, as exhausted retries would. They stay held, and still
  /// take effect on release, like a packet that was only delayed.
  void time_out(TrapId trap);
  /// Disarms `trap`. What it holds is checked against the keys again and goes ahead, even if its sender is gone.
  void release(TrapId trap);

  /// Takes a device's link down or up: for every process, or only for those with `label`. Work through a dead link
  /// ends in IBV_WC_RETRY_EXC_ERR. Unless `silent`, the port's state changes too, with an asynchronous event.
  void set_link(unsigned device, bool up, std::optional<std::uint32_t> label = {}, bool silent = false);

  /// Replaces the device's address of the same family. On RoCE, programs get IBV_EVENT_GID_CHANGE.
  void set_address(unsigned device, const std::string& address);
  /// Programs see the port go down and come up with the new MTU.
  void set_mtu(unsigned device, unsigned mtu);

  /// Turns digests on or off for this handle. The whole fabric has them, and is slower, while any handle wants them.
  void set_digests(bool on);

  struct Counters {
    std::uint64_t operations = 0;
    std::uint64_t bytes_written = 0;
    std::uint64_t bytes_read = 0;
    std::uint64_t port_queries = 0;  // Calls of ibv_query_port, each of which costs a card several firmware commands.
    std::uint64_t devices_listed = 0;
    std::uint64_t devices_opened = 0;
  };
  /// Totals since the fabric was made. Unlike the log, they lose nothing.
  Counters counters() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// One line for a person to read.
std::string describe(const Event& event);

}  // namespace objwire::nic
