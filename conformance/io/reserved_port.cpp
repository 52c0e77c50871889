#include "io/reserved_port.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <random>

#include "io/socket.hpp"

namespace objwire::io {

ReservedPort::ReservedPort() {
  constexpr int most_tries = 200;
  std::random_device random;
  for (int tries = 0; tries < most_tries; ++tries) {
    number_ = std::uniform_int_distribution<std::uint16_t>(20'000, 32'767)(random);
    // The name of an abstract socket belongs to one process at a time, and ends with it.
    sockaddr_un name{.sun_family = AF_UNIX};
    fmt::format("objwire-port-{}", number_).copy(&name.sun_path[1], sizeof name.sun_path - 1);
    claim_ = Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bind(claim_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) continue;
    try {
      const Listener vacant({"127.0.0.1", number_});
      return;
    } catch (const Error&) {  // Another program listens there.
    }
  }
  throw Error("there is no free port on 127.0.0.1 between 20000 and 32767");
}

}  // namespace objwire::io
