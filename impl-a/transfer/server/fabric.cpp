#include "transfer/server/fabric.hpp"

#include <algorithm>

#include "protocol/offer.hpp"

namespace objwire::server {
namespace {

constexpr Duration kStagingWait{4000};
constexpr std::chrono::seconds kFailureMemory{30};
// With the wait for staging memory, this keeps a request within the 10 seconds of ERR-1.
constexpr std::size_t kMaxLookups = 4;
constexpr std::size_t kMaxFailures = 4096;

Result<std::unique_ptr<Staging>> make_staging() {
  memory::Pages pages = TRY(memory::Pages::allocate(Staging::kSlots * Staging::kSlotSize));
  return std::make_unique<Staging>(std::move(pages));
}

std::string address_of(const rdma::Port& port) {
  if (port.sources.empty()) return "no address";
  const PortAddress& address = port.sources.front().address;
  return port.infiniband ? fmt::format("LID {}", address.lid) : address.gid->to_string();
}

}  // namespace

Result<std::uint32_t> Staging::key_on(const rdma::DevicePtr& device) {
  if (!regions_.contains(device)) {
    rdma::LocalRegion region = TRY(rdma::LocalRegion::create(device, pages_.bytes(), true));
    regions_.emplace(device, std::move(region));
  }
  return regions_.at(device).key();
}

Fabric::Fabric(std::size_t transfers) : transfers_(transfers), staging_(transfers, make_staging) {}

Result<std::unique_ptr<Fabric>> Fabric::open(const RdmaConfig& config, std::uint64_t staging_memory) {
  const std::size_t transfers = staging_memory / (Staging::kSlots * Staging::kSlotSize);
  if (transfers == 0) return fail(ErrorKind::invalid_argument, "the staging memory has to be at least 2 MiB");
  auto self = std::make_unique<Fabric>(transfers);
  const auto devices = rdma::Device::open_all(config);
  if (!devices) {
    if (devices.error().kind == ErrorKind::invalid_argument) return devices.error();
    self->status_ = "HTTP only: " + devices.error().message;
    return self;
  }
  for (const rdma::DevicePtr& device : *devices) {
    self->status_ += fmt::format("{}{} ({}, {})", self->cards_.empty() ? "RDMA on " : ", ", device->name(),
                                 address_of(*device->port()), device->has_dc() ? "DC and RC" : "RC");
    auto initiators = std::make_unique<Pool<rdma::Initiator>>(
        transfers, [device] { return rdma::Initiator::open_dc(device); },
        [](const rdma::Initiator& initiator) { return !initiator.closed(); });
    self->cards_.push_back({device, std::move(initiators), std::make_unique<rdma::AddressHandles>(device)});
  }
  return self;
}

bool Fabric::has_dc() const {
  return std::ranges::any_of(cards_, [](const Card& card) { return card.device->has_dc(); });
}

Result<Pool<Staging>::Lease> Fabric::borrow_staging() { return staging_.borrow(kStagingWait); }

// The cards that are up: first those that failed towards that address longest ago, or never; then the nearest.
std::vector<Fabric::Choice> Fabric::choices(const PortAddress& remote, Transport transport) {
  std::multimap<std::pair<Clock::time_point, int>, Choice> by_cost;
  for (const Card& card : cards_) {
    const rdma::PortPtr port = card.device->port();
    const auto source = port->source_for(remote);
    if (!source) continue;
    if (transport == Transport::dc ? !card.device->has_dc() : !protocol::same_link(source->address, remote)) continue;
    const std::lock_guard lock(mutex_);
    const auto failure = failures_.find({remote, card.device.get()});
    const bool recent = failure != failures_.end() && Clock::now() < failure->second + kFailureMemory;
    const int nearness = source->address.gid.value_or(Gid{}).common_prefix(remote.gid.value_or(Gid{}));
    by_cost.emplace(std::pair(recent ? failure->second : Clock::time_point(), -nearness),
                    Choice{&card, *source, port->mtu});
  }
  std::vector<Choice> best;
  for (const auto& [cost, choice] : by_cost) {
    if (best.size() < kMaxLookups) best.push_back(choice);
  }
  return best;
}

void Fabric::note_failure(const rdma::Device& device, const PortAddress& remote) {
  for (const Card& card : cards_) {
    if (card.device.get() == &device) card.handles->forget(remote);
  }
  const std::lock_guard lock(mutex_);
  if (failures_.size() >= kMaxFailures) failures_.clear();
  failures_[{remote, &device}] = Clock::now();
}

Result<std::optional<Fabric::DcRoute>> Fabric::resolve(const DcAddress& target) {
  std::optional<Error> failure;
  for (const Choice& choice : choices(target.port, Transport::dc)) {
    const auto handle = choice.card->handles->find(choice.source, target.port);
    if (handle) return DcRoute{choice.card, *handle, target.dctn};
    note_failure(*choice.card->device, target.port);
    failure = handle.error();
  }
  if (failure) return *failure;
  return std::nullopt;
}

Result<std::shared_ptr<rdma::Initiator>> Fabric::borrow_dc(const DcRoute& route) {
  const rdma::PortPtr port = route.card->device->port();
  auto initiator = TRY(route.card->initiators->borrow(Duration::zero()));
  // The pool holds no more than this many from before a change of the port.
  for (std::size_t left = route.card->initiators->limit(); left > 0 && !initiator->suits(*port); --left) {
    initiator->close("the port has changed");
    initiator.reset();
    initiator = TRY(route.card->initiators->borrow(Duration::zero()));
  }
  initiator->aim(route.handle, route.dctn);
  return std::shared_ptr<rdma::Initiator>(std::move(initiator));
}

Result<std::pair<std::shared_ptr<rdma::Initiator>, RcEndpoint>> Fabric::connect(const RcEndpoint& client) {
  for (const Choice& choice : choices(client.port, Transport::rc)) {
    const rdma::DevicePtr& device = choice.card->device;
    RcEndpoint agreed = client;
    agreed.mtu = std::min(client.mtu, choice.mtu);
    agreed.read_depth = std::min(client.read_depth, device->read_depth());
    auto initiator = rdma::Initiator::open_rc(device);
    if (!initiator) return protocol::typed_error(protocol::Code::busy, initiator.error().message);
    if (!(*initiator)->connect(choice.source, agreed)) {
      note_failure(*device, client.port);
      continue;
    }
    agreed.port = choice.source.address;
    agreed.qpn = (*initiator)->number();
    return std::pair(std::shared_ptr(std::move(*initiator)), agreed);
  }
  return protocol::typed_error(protocol::Code::unreachable, "No port can reach that address.");
}

}  // namespace objwire::server
