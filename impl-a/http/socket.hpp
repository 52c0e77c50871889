// TCP.
#pragma once

#include <memory>
#include <mutex>

#include "http/address.hpp"
#include "http/stream.hpp"

namespace objwire::http {

/// Makes connections to one server. Safe to use from many threads.
class Connector {
 public:
  explicit Connector(Address address) : address_(std::move(address)) {}

  /// Looks the name up, and tries its addresses in turn without waiting for a silent one, as RFC 8305 describes.
  Result<std::unique_ptr<Stream>> connect(const Deadline& deadline);

 private:
  struct Lookup;
  std::shared_ptr<Lookup> start_lookup();

  const Address address_;
  std::mutex mutex_;
  std::weak_ptr<Lookup> lookup_;
};

class Listener {
 public:
  struct Accepted {
    std::unique_ptr<Stream> stream;
    Address peer;
  };

  static Result<std::unique_ptr<Listener>> open(const Address& address);
  virtual ~Listener() = default;
  /// The address includes the port that was chosen.
  virtual Address address() const = 0;
  virtual Result<Accepted> accept(const Deadline& deadline) = 0;
};

}  // namespace objwire::http
