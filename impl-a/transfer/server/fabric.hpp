// The server's devices, DC initiators and staging memory.
#pragma once

#include <map>

#include "base/pool.hpp"
#include "memory/pages.hpp"
#include "rdma/address_handles.hpp"
#include "rdma/initiator.hpp"
#include "rdma/region.hpp"

namespace objwire::server {

/// One transfer's memory: two slots, so that storage works on one while the card works on the other.
class Staging {
 public:
  static constexpr std::uint64_t kSlotSize = kMiB;
  static constexpr std::size_t kSlots = 2;

  explicit Staging(memory::Pages pages) : pages_(std::move(pages)) {}
  MutableBytes slot(std::size_t index) const { return pages_.bytes().subspan(index * kSlotSize, kSlotSize); }
  Result<std::uint32_t> key_on(const rdma::DevicePtr& device);

 private:
  memory::Pages pages_;
  std::map<rdma::DevicePtr, rdma::LocalRegion> regions_;
};

/// Safe to use from many threads.
class Fabric {
 public:
  struct Card {
    rdma::DevicePtr device;
    std::unique_ptr<Pool<rdma::Initiator>> initiators;
    std::unique_ptr<rdma::AddressHandles> handles;
  };
  /// The way to a client's DC target.
  struct DcRoute {
    const Card* card;
    std::shared_ptr<ibv_ah> handle;
    std::uint32_t dctn;
  };

  /// Fails only if a device that was asked for by name cannot be used.
  static Result<std::unique_ptr<Fabric>> open(const RdmaConfig& config, std::uint64_t staging_memory);
  explicit Fabric(std::size_t transfers);

  const std::string& status() const { return status_; }
  bool has_devices() const { return !cards_.empty(); }
  bool has_dc() const;
  /// How many can hold staging memory at once.
  std::size_t transfers() const { return transfers_; }

  /// Waits a bounded time.
  Result<Pool<Staging>::Lease> borrow_staging();
  /// Tries each card that could reach the target, at up to a second each. Nothing if there is no such card, and an
  /// error if the address answers on none of them.
  Result<std::optional<DcRoute>> resolve(const DcAddress& target);
  /// An initiator for one transfer alone (CON-2), aimed at the target. The caller holds staging memory.
  static Result<std::shared_ptr<rdma::Initiator>> borrow_dc(const DcRoute& route);
  /// A new connection, and the server's end of it. Fails with the typed error `unreachable` or `busy`.
  Result<std::pair<std::shared_ptr<rdma::Initiator>, RcEndpoint>> connect(const RcEndpoint& client);
  /// Makes the next transfer to that address start from another device, if one can reach it.
  void note_failure(const rdma::Device& device, const PortAddress& remote);

 private:
  struct Choice {
    const Card* card;
    rdma::Source source;
    std::uint32_t mtu;
  };
  std::vector<Choice> choices(const PortAddress& remote, Transport transport);

  const std::size_t transfers_;
  std::string status_;
  std::vector<Card> cards_;
  Pool<Staging> staging_;
  std::mutex mutex_;
  std::map<std::pair<PortAddress, const rdma::Device*>, Clock::time_point> failures_;
};

}  // namespace objwire::server
