// An open session: a device, and the channels on it.
#pragma once

#include <mutex>
#include <string>

#include "server/channel.hpp"

namespace objwire::cuobject {

class Session {
 public:
  /// Throws Failure if no device has the address, or if the device refuses the settings.
  Session(const std::string& ip, const cuObjRDMATunableParam& settings);

  const std::shared_ptr<Device>& device() const { return device_; }
  const cuObjRDMATunableParam& settings() const { return settings_; }

  std::uint16_t allocate_channel();
  void free_channel(std::uint16_t id);
  /// Throws Failure, with `error` as its code, unless the channel is allocated.
  Channel& channel(std::uint16_t id, int error);

 private:
  std::shared_ptr<Device> device_;
  cuObjRDMATunableParam settings_;
  std::deque<Channel> channels_;
  std::mutex mutex_;  // Guards is_allocated_.
  std::vector<bool> is_allocated_;
};

}  // namespace objwire::cuobject
