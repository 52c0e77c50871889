#include "transfer/client/paths.hpp"

#include <algorithm>
#include <map>

namespace objwire::client {
namespace {

constexpr Duration kFirstRest{5000};
constexpr Duration kLongestRest{60000};

Clock::time_point if_future(Clock::time_point time) { return Clock::now() < time ? time : Clock::time_point(); }

}  // namespace

Result<std::shared_ptr<rdma::Target>> Path::dc_target() {
  const rdma::PortPtr port = device->port();
  const std::lock_guard lock(mutex_);
  if (retired_) return fail(ErrorKind::rdma, "{} has been taken out of use", device->name());
  if (!dc_target_ || !dc_target_->port().same_link_settings(*port)) {
    dc_target_ = TRY(rdma::Target::open_dc(device));
    std::erase_if(dc_targets_, [](const auto& target) { return target.expired(); });
    dc_targets_.push_back(dc_target_);
  }
  return dc_target_;
}

void Path::note_success(Transport transport) {
  const std::lock_guard lock(mutex_);
  rests_.at(static_cast<std::size_t>(transport)) = {};
  declined_until_ = {};
}

void Path::note_failure(Transport transport) {
  const std::lock_guard lock(mutex_);
  Rest& rest = rests_.at(static_cast<std::size_t>(transport));
  // Calls that fail together count once.
  if (Clock::now() >= rest.until) rest.length = std::clamp(2 * rest.length, kFirstRest, kLongestRest);
  rest.until = Clock::now() + rest.length;
}

void Path::note_decline() {
  const std::lock_guard lock(mutex_);
  declined_until_ = Clock::now() + kLongestRest;
}

Clock::time_point Path::resting_until(Transport transport) const {
  const std::lock_guard lock(mutex_);
  return if_future(rests_.at(static_cast<std::size_t>(transport)).until);
}

Clock::time_point Path::declined_until() const {
  const std::lock_guard lock(mutex_);
  return if_future(declined_until_);
}

void Path::retire() {
  const std::lock_guard lock(mutex_);
  retired_ = true;
  for (const auto& known : dc_targets_) {
    if (const auto target = known.lock()) target->close();
  }
}

Result<Paths> Paths::open(const RdmaConfig& config) {
  Paths self;
  const auto devices = rdma::Device::open_all(config);
  if (!devices) {
    if (devices.error().kind == ErrorKind::invalid_argument) return devices.error();
    self.absence_ = devices.error();
    return self;
  }
  for (const rdma::DevicePtr& device : *devices) self.paths_.push_back(std::make_unique<Path>(device));
  return self;
}

Result<std::vector<Path*>> Paths::usable() const {
  std::vector<Path*> paths;
  for (const auto& path : paths_) {
    if (path->usable()) paths.push_back(path.get());
  }
  if (paths.empty()) return absence_;
  return paths;
}

// A failed transfer does not say whether the device or the transport was at fault. So the best route after a failure
// is one that shares neither with it. The routes that are resting come last, and the one that failed longest ago leads
// them.
Result<std::vector<Route>> Paths::ranked(bool dc, bool rc, std::size_t lane) const {
  std::vector<Path*> paths = TRY(usable());
  std::ranges::rotate(paths, paths.begin() + static_cast<std::ptrdiff_t>(lane % paths.size()));
  std::vector<std::pair<Route, Clock::time_point>> rests;
  for (Path* path : paths) {
    if (dc && path->device->has_dc())
      rests.emplace_back(Route{path, Transport::dc}, path->resting_until(Transport::dc));
    if (rc) rests.emplace_back(Route{path, Transport::rc}, path->resting_until(Transport::rc));
  }
  if (rests.empty()) {
    return fail(ErrorKind::rdma, "the server offers no RDMA transport that {} can use", paths.front()->device->name());
  }
  std::multimap<std::tuple<Clock::time_point, bool, bool, Clock::time_point>, Route> by_cost;
  for (const auto& [route, resting_until] : rests) {
    bool device_failed = false;
    bool transport_failed = false;
    for (const auto& [other, until] : rests) {
      if (until == Clock::time_point()) continue;
      device_failed = device_failed || other.path == route.path;
      transport_failed = transport_failed || other.transport == route.transport;
    }
    by_cost.emplace(std::tuple(resting_until, device_failed, transport_failed, route.path->declined_until()), route);
  }
  std::vector<Route> routes;
  for (const auto& [cost, route] : by_cost) routes.push_back(route);
  return routes;
}

}  // namespace objwire::client
