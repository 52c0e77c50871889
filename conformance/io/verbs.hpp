// The one narrow layer over libibverbs and libmlx5. Failures throw io::Error. Owners are move-only, and keep their
// device open.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bindings/cuobject/token.hpp"
#include "io/wait.hpp"

namespace objwire::io {

struct VerbsOptions {
  std::vector<std::string> devices;  // Empty for all.
  std::uint8_t port = 1;
  std::optional<int> gid_index;  // Otherwise a RoCE v2 GID of the family asked for, link-local only if need be.
  std::uint64_t dc_key = 0xffeeddcc;
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  std::uint8_t pkey_index = 0;

  // The command line cannot change these. They are for mutants, and for probing a card.
  std::uint8_t ack_timeout = 14;
  std::uint8_t hop_limit = 64;
  std::optional<std::uint16_t> mtu;  // Otherwise the port's.
};

enum class Family { ipv4, ipv6 };
enum class RemoteAccess { none, read, write, both };

/// InfiniBand counts as IPv4.
Family family_of(const wire::QueuePairAddress& address);

/// One port of a device, with a protection domain. Thread-safe.
class Device {
 public:
  /// Empty if there are none; throws if a named one is missing.
  static std::vector<std::shared_ptr<Device>> open_all(const VerbsOptions& options);
  ~Device();

  const std::string& name() const;
  bool has_dc() const;
  bool is_infiniband() const;
  /// Whether an InfiniBand port takes only addresses with a global route header.
  bool needs_global_route() const;
  bool link_is_up() const;
  /// The port's address, with `number` 0. Nothing if it has no GID of that family. InfiniBand counts as IPv4.
  std::optional<wire::QueuePairAddress> address(Family family) const;
  /// Where the GID table lists that address under RoCE v1, if it does.
  std::optional<int> roce_v1_gid_index(Family family) const;
  std::uint16_t mtu() const;
  std::uint8_t read_depth() const;
  /// The card's model and firmware, as its driver names them.
  std::string model() const;

  struct Handles;
  const Handles& handles() const { return *handles_; }

 private:
  explicit Device(std::unique_ptr<Handles> handles);
  std::unique_ptr<Handles> handles_;
};

/// A registration, revoked when destroyed.
class Region {
 public:
  /// With `iova`, peers address the memory from there; it must have the memory's offset within a page.
  Region(std::shared_ptr<Device> device, char* memory, std::uint64_t length, RemoteAccess access,
         std::optional<std::uint64_t> iova = {});
  Region(Region&&) noexcept;
  Region& operator=(Region&&) noexcept;
  ~Region();

  trace::Segment segment() const;
  std::uint32_t lkey() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class DcTarget {
 public:
  DcTarget(std::shared_ptr<Device> device, Family family, RemoteAccess access = RemoteAccess::both);
  DcTarget(DcTarget&&) noexcept;
  DcTarget& operator=(DcTarget&&) noexcept;
  ~DcTarget();

  const wire::QueuePairAddress& address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The agreed parameters of spec/rc.md.
struct RcParameters {
  wire::QueuePairAddress peer;
  std::uint32_t psn = 0;
  std::uint16_t mtu = 0;
  std::uint8_t read_depth = 1;
};

struct WorkRequest {
  bool write = true;
  const Region* local = nullptr;
  std::uint64_t local_offset = 0;
  trace::Segment remote;
  std::optional<wire::QueuePairAddress> dc_target;  // Where a DC initiator sends the operation.
};

/// A DC initiator, or one end of an RC connection. One thread at a time may use it.
class QueuePair {
 public:
  static constexpr unsigned depth = 64;

  static QueuePair dc_initiator(std::shared_ptr<Device> device);
  /// The queue pair stays in INIT until connect() is called.
  static QueuePair rc(std::shared_ptr<Device> device, Family family, RemoteAccess access);
  QueuePair(QueuePair&&) noexcept;
  QueuePair& operator=(QueuePair&&) noexcept;
  ~QueuePair();

  const wire::QueuePairAddress& address() const;
  /// Takes an RC queue pair to RTS.
  void connect(const RcParameters& parameters);

  /// Posts one signalled operation. At most `depth` may be outstanding.
  void post(const WorkRequest& request);
  /// Sleeps until the oldest outstanding operation completes, and returns its ibv_wc_status; nothing at the deadline.
  std::optional<unsigned> complete(Deadline deadline);

 private:
  struct State;
  explicit QueuePair(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace objwire::io
