#include "run/card_facts.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "io/mapping.hpp"

namespace objwire::run {
namespace {

using Json = nlohmann::ordered_json;
using DevicePointer = std::shared_ptr<io::Device>;
using io::RemoteAccess;

constexpr std::uint64_t block = 64 << 10;
constexpr io::Milliseconds longest_wait{30'000};

double milliseconds_of(const std::function<void()>& work) {
  const auto began = io::Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(io::Clock::now() - began).count();
}

io::Family family_on(const io::Device& device) {
  return device.address(io::Family::ipv4) ? io::Family::ipv4 : io::Family::ipv6;
}

/// Registered memory at one end of a transfer.
struct Memory {
  explicit Memory(const DevicePointer& device) : region(device, pages.data(), block, RemoteAccess::both) {}
  io::Mapping pages{block};
  io::Region region;
};

/// Posts the operation `count` times, and returns the first status that is not success, and the time until then.
Json run(io::QueuePair& initiator, const io::WorkRequest& request, unsigned count = 1) {
  std::optional<unsigned> status = 0;
  const double time = milliseconds_of([&] {
    for (unsigned posted = 0; posted < count; ++posted) initiator.post(request);
    for (unsigned done = 0; done < count && status == 0U; ++done) status = initiator.complete(io::after(longest_wait));
  });
  return {{"wc_status", status ? Json(*status) : Json("none within 30 s")}, {"ms", time}};
}

/// Two RC queue pairs of one device, which are connected when the test has changed what it wants to.
struct Loop {
  explicit Loop(const DevicePointer& device)
      : local(device),
        remote(device),
        initiator(io::QueuePair::rc(device, family_on(*device), RemoteAccess::none)),
        target(io::QueuePair::rc(device, family_on(*device), RemoteAccess::both)),
        outward{target->address(), 1, device->mtu(), device->read_depth()},
        inward{initiator.address(), 1, device->mtu(), device->read_depth()} {}

  void connect() {
    initiator.connect(outward);
    target->connect(inward);
  }
  Json transfer(bool write, unsigned count = 1) {
    return run(initiator, {write, &local.region, 0, remote.region.segment()}, count);
  }

  Memory local;
  Memory remote;
  io::QueuePair initiator;
  std::optional<io::QueuePair> target;
  io::RcParameters outward;
  io::RcParameters inward;
};

class Examiner {
 public:
  Examiner(DevicePointer device, io::VerbsOptions options) : device_(std::move(device)), options_(std::move(options)) {
    options_.devices = {device_->name()};
  }

  Json examine() {
    facts_ = {{"name", device_->name()},
              {"model", device_->model()},
              {"link", device_->is_infiniband() ? "infiniband" : "roce"},
              {"grh_required", device_->needs_global_route()},
              {"mtu", device_->mtu()},
              {"dc", device_->has_dc()}};
    examine_memory();
    examine_rc();
    if (device_->has_dc()) examine_dc();
    return facts_;
  }

 private:
  // What a device refuses is a fact too.
  void note(const char* name, const std::function<Json()>& measure) {
    try {
      facts_[name] = measure();
    } catch (const io::Error& error) {
      facts_[name] = {{"error", error.what()}};
    }
  }

  void examine_memory() {
    note("port_query_ms", [&] { return milliseconds_of([&] { device_->link_is_up(); }); });
    note("register_64_kib_ms", [&] { return milliseconds_of([&] { const Memory memory(device_); }); });
    note("rkey_reused_in_8_registrations", [&] {
      unsigned repeats = 0;
      std::uint32_t last = Memory(device_).region.segment().rkey;
      for (int round = 0; round < 8; ++round) {
        const std::uint32_t key = Memory(device_).region.segment().rkey;
        repeats += std::exchange(last, key) == key ? 1 : 0;
      }
      return repeats;
    });
    note("old_registration_reaches_new_pages", [&] {
      Loop loop(device_);
      loop.connect();
      char* window = loop.remote.pages.data();
      if (mmap(window, block, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        io::fail("cannot replace the pages");
      *loop.local.pages.data() = 1;
      if (loop.transfer(true)["wc_status"] != 0) throw io::Error("the WRITE failed");
      return *window == 1;
    });
  }

  void examine_rc() {
    note("rc_write_to_destroyed_queue_pair", [&] {
      Loop loop(device_);
      loop.connect();
      loop.target.reset();
      return loop.transfer(true);
    });
    note("rc_write_with_revoked_rkey", [&] {
      Loop loop(device_);
      loop.connect();
      const trace::Segment revoked = Memory(device_).region.segment();
      return run(loop.initiator, {true, &loop.local.region, 0, revoked});
    });
    note("rc_16_reads_to_read_depth_1", [&] {
      Loop loop(device_);
      loop.inward.read_depth = 1;
      loop.connect();
      return loop.transfer(false, 16);
    });
    note("rc_write_to_mtu_256", [&] {
      Loop loop(device_);
      loop.inward.mtu = 256;
      loop.connect();
      return loop.transfer(true);
    });
  }

  /// A WRITE to a DC target whose settings differ from the initiator's.
  Json write_over_dc(const std::function<void(io::VerbsOptions&)>& change) const {
    io::VerbsOptions changed = options_;
    change(changed);
    const DevicePointer other = io::Device::open_all(changed).front();
    const Memory local(device_);
    const Memory remote(other);
    const io::DcTarget target(other, family_on(*other));
    io::QueuePair initiator = io::QueuePair::dc_initiator(device_);
    return run(initiator, {true, &local.region, 0, remote.region.segment(), target.address()});
  }

  void examine_dc() {
    note("dc_write", [&] { return write_over_dc([](io::VerbsOptions&) {}); });
    note("dc_write_with_wrong_key", [&] { return write_over_dc([](io::VerbsOptions& other) { ++other.dc_key; }); });
    note("dc_write_to_mtu_256", [&] { return write_over_dc([](io::VerbsOptions& other) { other.mtu = 256; }); });
    if (device_->is_infiniband()) return;
    note("dc_write_to_hop_limit_0",
         [&] { return write_over_dc([](io::VerbsOptions& other) { other.hop_limit = 0; }); });
    if (const auto index = device_->roce_v1_gid_index(family_on(*device_)))
      note("dc_write_to_roce_v1",
           [&] { return write_over_dc([&](io::VerbsOptions& other) { other.gid_index = index; }); });
  }

  DevicePointer device_;
  io::VerbsOptions options_;
  Json facts_;
};

}  // namespace

std::string measure_cards(const Options& options) {
  utsname system{};
  uname(&system);
  Json document{{"objwire", OBJWIRE_VERSION},
                {"kernel", system.release},
                {"machine", system.machine},
                {"page_size", io::page_size()},
                {"queue_pair_timeout", options.verbs.ack_timeout},
                {"devices", Json::array()}};
  for (const DevicePointer& device : io::Device::open_all(options.verbs))
    document["devices"].push_back(Examiner(device, options.verbs).examine());
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace objwire::run
