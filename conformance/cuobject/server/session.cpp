#include "server/session.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "common/failure.hpp"

namespace objwire::cuobject {
namespace {

Gid gid_of(const std::string& ip) {
  Gid gid{};
  const std::string as_ipv6 = ip.find(':') == std::string::npos ? "::ffff:" + ip : ip.substr(0, ip.find('%'));
  if (::inet_pton(AF_INET6, as_ipv6.c_str(), gid.data()) != 1) {
    throw Failure("'" + ip + "' is not an IPv4 or IPv6 address", EINVAL);
  }
  return gid;
}

}  // namespace

Session::Session(const std::string& ip, const cuObjRDMATunableParam& settings) : settings_(settings) {
  const Gid wanted = gid_of(ip);
  device_ = Device::open([&](const Gid& gid) { return gid == wanted; });
  if (!device_) {
    throw Failure("no RoCE device has the address " + ip + "; under objwire, the first device has 127.0.0.1", ENODEV);
  }

  ibv_device_attr limits{};
  check(ibv_query_device(device_->context.get(), &limits), "ibv_query_device");
  require(settings.num_dcis > 0 && settings.num_dcis <= std::min<int>(limits.max_qp, INVALID_CHANNEL_ID),
          "num_dcis is below 1, or above the device's limit");
  if (settings_.max_rd_atomic == 0) settings_.max_rd_atomic = limits.max_qp_init_rd_atom;

  for (int count = 0; count < settings.num_dcis; ++count) channels_.emplace_back(*device_, settings_);
  is_allocated_.resize(channels_.size());
}

std::uint16_t Session::allocate_channel() {
  const std::lock_guard lock(mutex_);
  const auto free = std::find(is_allocated_.begin(), is_allocated_.end(), false);
  require(free != is_allocated_.end(), "every channel is allocated; num_dcis sets how many there are");
  *free = true;
  return static_cast<std::uint16_t>(free - is_allocated_.begin());
}

void Session::free_channel(std::uint16_t id) {
  const std::lock_guard lock(mutex_);
  if (id < is_allocated_.size()) is_allocated_[id] = false;
}

Channel& Session::channel(std::uint16_t id, int error) {
  const std::lock_guard lock(mutex_);
  require(id < is_allocated_.size() && is_allocated_[id], "the channel does not come from allocateChannelId", error);
  return channels_[id];
}

}  // namespace objwire::cuobject
