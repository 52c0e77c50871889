// The windows that the runner offers as a client. Each stays mapped to the end of the case, so late accesses show.
#pragma once

#include <list>

#include "callers/buffer.hpp"
#include "io/mapping.hpp"
#include "lab/lab.hpp"
#include "vector/window.hpp"

namespace objwire::run {

struct OfferedWindow {
  std::shared_ptr<io::Mapping> memory;
  std::shared_ptr<io::Region> region;  // Null once revoked.
  Buffer buffer;
  trace::Segment segment;
  std::optional<std::size_t> user;  // The last exchange that named it.
  std::vector<io::Region> pieces;

  /// Its one segment; or, with `lengths`, those and the rest, each under a key of its own and at a lower address.
  std::vector<trace::Segment> split(const std::vector<std::uint64_t>& lengths,
                                    const std::shared_ptr<io::Device>& device);
};

/// Not thread-safe.
class Windows {
 public:
  /// `device` is null if there is no fabric. `payload` is how much the server is meant to move.
  OfferedWindow& make(const vector::WindowSpec& spec, const std::shared_ptr<io::Device>& device, bool for_put,
                      std::uint64_t size, std::uint64_t payload, const trace::Content& guard);
  std::list<OfferedWindow>& all() { return windows_; }

 private:
  OfferedWindow& from_pool(const std::shared_ptr<io::Device>& device, std::uint64_t size, const trace::Content& guard);

  std::list<OfferedWindow> windows_;
  std::shared_ptr<io::Mapping> pool_;
  std::shared_ptr<io::Region> pool_region_;
  std::uint64_t pool_used_ = 0;
};

}  // namespace objwire::run
