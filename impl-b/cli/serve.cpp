#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "http/listener.hpp"
#include "server/error_page.hpp"
#include "server/service.hpp"

namespace b {
namespace {

/// Follows from the address, so that a load balancer's configuration can name it.
std::string instance_name(const http::Socket& socket) {
  std::string host = socket.host();
  if (std::array<char, 256> own{};
      (host == "0.0.0.0" || host == "[::]") && gethostname(own.data(), own.size() - 1) == 0)
    host = own.data();
  std::ranges::replace_if(host, [](char c) { return !is_name({&c, 1}, 1); }, '-');
  return host.substr(0, 58) + "-" + socket.port();
}

std::string describe(const Fabric* fabric) {
  if (!fabric) return "no RDMA device, so payloads go over HTTP";
  return fmt::format("{} on {}", fabric->has_dc() ? "DC and RC" : "RC", fabric->device().name());
}

std::string read_pem(const std::string& path) {
  if (path.empty()) return "";
  std::string text(1 << 20, '\0');
  text.resize(std::ifstream(path).read(text.data(), static_cast<std::streamsize>(text.size())).gcount());
  if (text.empty()) throw Failure("cannot read " + path);
  return text;
}

/// Raises the limit on descriptors, which is usually 1,024, and returns how many connections fit it. A gateway needs
/// about four for each.
unsigned make_room_for_connections() {
  const unsigned wanted = http::ListenOptions().max_connections;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return wanted;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<unsigned>(std::clamp<rlim_t>(limit.rlim_max / 4, 1, wanted));
}

}  // namespace

void run_serve(const Arguments& arguments) {
  // Blocked before any thread starts, so that only sigtimedwait sees them.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

  Instance instance{.credentials = load_credentials(arguments.profile), .allowed = arguments.allowed};
  const bool gateway = !arguments.upstream.empty();
  instance.store = gateway ? make_upstream_store(arguments.upstream, instance.credentials, arguments.ca_file)
                           : make_memory_store(arguments.memory_limit);
  if (auto devices = verbs::open_devices(arguments.rdma); !devices.empty())
    instance.fabric = std::make_unique<Fabric>(std::move(devices.front()));

  const http::Socket socket(arguments.listen);
  instance.name = instance_name(socket);
  Service service(instance);
  const http::Listener listener(
      socket, service, error_page,
      {.tls_certificate = read_pem(arguments.tls_cert),
       .tls_key = read_pem(arguments.tls_key),
       .max_connections = make_room_for_connections(),
       .access_log = arguments.access_log.empty() ? nullptr : http::open_log(arguments.access_log),
       .error_log = http::open_log(arguments.error_log)});
  fmt::print(stderr, "objwire-b: listening on {}://{}:{} as instance {}; {}; {}\n",
             arguments.tls_cert.empty() ? "http" : "https", socket.host(), socket.port(), instance.name,
             gateway ? "objects are kept by " + arguments.upstream
                     : fmt::format("objects are kept in memory, up to {} MiB", arguments.memory_limit >> 20),
             describe(instance.fabric.get()));
  const timespec second{.tv_sec = 1};
  while (sigtimedwait(&stop, nullptr, &second) < 0) {
    instance.sessions.sweep(Clock::now());
    if (const auto seconds = arguments.upload_expiry_seconds)
      instance.store->expire_uploads(Clock::now() - std::chrono::milliseconds(static_cast<int64_t>(*seconds * 1000)));
  }
}

}  // namespace b
