#include "run/doctor.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "lab/lab.hpp"
#include "run/suite.hpp"
#include "steps/vector_file.hpp"
#include "wire/s3.hpp"

namespace objwire::run {
namespace {

using enum Checkup::State;

constexpr rlim_t memlock_needed = 1 << 30;
constexpr std::time_t allowed_skew = 900;

bool may_lock_any_memory() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
  return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

class Doctor {
 public:
  Doctor(Options options, const std::function<void(const Checkup&)>& found)
      : options_(std::move(options)), found_(found) {}

  void examine() {
    const bool has_fabric = options_.fabric != FabricKind::none && check_devices();
    if (options_.fabric != FabricKind::none) check_memlock();
    const bool makes_credentials = !options_.launch.empty() && !options_.access.own_credentials;
    const bool has_credentials = makes_credentials || check_credentials();
    if (options_.launch.empty() && options_.endpoint.empty()) {
      found_({note, "server", "not checked: name one with --endpoint or --launch"});
    } else if ((options_.endpoint.empty() || check_endpoint()) && has_credentials) {
      if (!has_fabric) options_.fabric = FabricKind::none;
      check_transfer();
    }
  }

 private:
  // Runs a check that returns what it found, or throws what to fix.
  bool attempt(const std::string& subject, const std::function<std::string()>& check, Checkup::State otherwise = fix) {
    try {
      found_({ok, subject, check()});
      return true;
    } catch (const io::Error& error) {
      found_({otherwise, subject, error.what()});
      return false;
    }
  }

  io::Deadline deadline() const {
    return io::after(io::Milliseconds(static_cast<std::int64_t>(5000 * options_.time_scale)));
  }

  bool check_devices() {
    std::vector<std::shared_ptr<io::Device>> devices;
    bool sound = attempt("devices", [&] {
      devices = io::Device::open_all(options_.verbs);
      if (devices.empty() && options_.fabric == FabricKind::emulated)
        throw io::Error("the emulated NIC is not loaded: put \"objwire exec --\" before this command");
      if (devices.empty()) {
        throw io::Error(
            "there is no RDMA device: load the card's driver and its libibverbs provider, and give a container "
            "/dev/infiniband; or use --fabric emulated");
      }
      return fmt::format("{}, {}", devices.size(),
                         options_.fabric == FabricKind::emulated ? "on the emulated NIC" : "from libibverbs");
    });
    for (const auto& device : devices) sound = attempt(device->name(), [&] { return describe(device); }) && sound;
    return sound;
  }

  std::string describe(const std::shared_ptr<io::Device>& device) const {
    const std::string_view or_skip = "or name other devices with --fabric verbs:DEVICE";
    if (!device->link_is_up()) {
      throw io::Error(fmt::format("port {} is down: bring its link up, choose another with --rdma-port, {}",
                                  options_.verbs.port, or_skip));
    }
    std::vector<std::string> gids;
    for (const io::Family family : {io::Family::ipv4, io::Family::ipv6}) {
      if (const auto address = device->address(family)) gids.push_back(wire::format_gid(address->gid));
    }
    if (gids.empty() && options_.verbs.gid_index)
      throw io::Error(fmt::format("it has no GID at index {}: correct --gid-index", *options_.verbs.gid_index));
    if (gids.empty())
      throw io::Error(fmt::format("it has no RoCE v2 GID: give its interface an IP address, {}", or_skip));
    check_loopback(device, deadline());
    const std::string lid =
        device->is_infiniband() ? fmt::format("LID {}, ", device->address(io::Family::ipv4)->lid) : "";
    return fmt::format("link up, MTU {}, {}GID {}; {}; a WRITE to itself works", device->mtu(), lid,
                       fmt::join(gids, " and "), device->has_dc() ? "DC and RC" : "RC only, so Core cannot be tested");
  }

  void check_memlock() {
    attempt("memlock", [&]() -> std::string {
      if (options_.fabric == FabricKind::emulated) return "the emulated NIC locks no memory";
      rlimit limit{};
      if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) io::fail("cannot read the limit");
      if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_memory()) return "unlimited";
      if (limit.rlim_cur >= memlock_needed) return fmt::format("{} MiB", limit.rlim_cur >> 20);
      throw io::Error(
          fmt::format("the limit is {} KiB, and a run may want {} MiB: raise it with \"ulimit -l unlimited\", in "
                      "/etc/security/limits.conf, or with a container's --ulimit memlock=-1",
                      limit.rlim_cur >> 10, memlock_needed >> 20));
    });
  }

  bool check_credentials() {
    const auto check = [&] {
      const wire::Credentials found = find_credentials(options_.access.profile);
      return fmt::format("an access key{}, for the region {}",
                         found.session_token.empty() ? "" : " and a session token", found.region);
    };
    return attempt("credentials", check, options_.endpoint.empty() && options_.launch.empty() ? note : fix);
  }

  bool check_endpoint() {
    trace::Response response;
    const bool reached = attempt("endpoint", [&] {
      const io::Address address = endpoint_of(options_);
      try {
        response = io::fetch(address, {"GET", "/", {{{"Host", address.authority()}}}}, deadline());
      } catch (const io::Error& error) {
        throw io::Error(fmt::format("no S3 server answers at {} ({})", address.url(), error.what()));
      }
      return fmt::format("{} answers{}", address.url(), address.tls ? ", with a trusted certificate" : "");
    });
    std::tm parts{};
    if (strptime(response.headers.get("date").value_or("").c_str(), "%a, %d %b %Y %T GMT", &parts) == nullptr)
      return reached;
    return attempt("clock", [&] {
      const std::time_t skew = std::abs(timegm(&parts) - std::time(nullptr));
      const std::string text = fmt::format("{} s from the server's", skew);
      if (skew >= allowed_skew) throw io::Error(text + ", so it will reject every signature: set both clocks");
      return text;
    });
  }

  void check_transfer() {
    options_.role = vector::Role::server;
    options_.filters = {"transfer.get"};
    const std::vector<vector::Vector> vectors = vector::load({});
    RunResult result;
    const bool stores = attempt("bucket", [&] {
      result = run_suite(options_, vectors, [](const CaseResult&, std::size_t) { return true; });
      if (io::interrupted()) throw io::Interrupted();
      return options_.bucket.empty() ? "made one, stored and read an object, and removed both"
                                     : "stored, read and removed an object";
    });
    if (!stores || options_.fabric == FabricKind::none) return;
    attempt("RDMA", [&] {
      const auto spoiled = std::ranges::find_if(
          result.cases, [](auto& one) { return one.verdict == Verdict::fail || one.verdict == Verdict::error; });
      if (spoiled != result.cases.end()) {
        throw io::Error(
            spoiled->message +
            ". Check the route between the two cards, --gid-index and --dc-key; test-server gives more detail");
      }
      if (result.status_of("get") == "rdma")
        return fmt::format("a GET moved by RDMA; forms of token: {}", fmt::join(result.forms, ", "));
      throw io::Error(result.notes.empty()
                          ? "no GET moved by RDMA: switch it on in the server, or test with --fabric none"
                          : fmt::format("no GET moved by RDMA. {}", fmt::join(result.notes, " ")));
    });
  }

  Options options_;
  const std::function<void(const Checkup&)>& found_;
};

}  // namespace

void examine(const Options& options, const std::function<void(const Checkup&)>& found) {
  Doctor(options, found).examine();
}

}  // namespace objwire::run
