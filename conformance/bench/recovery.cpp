// How long a GET takes when the link that the client last used has died, with no port event to say so.
#include <algorithm>

#include "bench/line.hpp"
#include "bench/measures.hpp"
#include "bench/samples.hpp"
#include "bindings/cuobject/token.hpp"

namespace objwire::bench {
namespace {

constexpr std::uint64_t recovery_size = 1 << 20;

class DeadLink {
 public:
  DeadLink(unsigned device, std::uint32_t label) : fabric_(io::variable("OBJWIRE_FABRIC")) {
    fabric_.set_link(device, false, label, true);
  }

 private:
  nic::Fabric fabric_;  // The link comes back when this handle ends.
};

// The device through which bytes last reached the client's memory, since `cursor`.
std::optional<unsigned> device_used(Site& site, const Client& client, std::uint64_t cursor) {
  std::optional<unsigned> used;
  for (const nic::Event& event : site.emulator->read(cursor, io::Milliseconds(0)).events) {
    if (event.kind != nic::EventKind::accessed || event.label != client.label() || event.moved == 0) continue;
    // Every address of device N ends in N + 1.
    used = event.target_gid.back() - 1U;
  }
  return used;
}

struct Sample {
  double seconds;
  std::optional<unsigned> device;
};

Sample timed_get(Site& site, Client& client, const std::string& key) {
  std::ranges::fill(client.memory(), '\xff');
  const std::uint64_t cursor = site.emulator->stamp();
  const auto start = io::Clock::now();
  client.perform(0, {Operation::get, key, client.memory()});
  const double seconds = seconds_since(start);
  verify("a GET", client.memory(), site.payload(0, recovery_size));
  return {seconds, device_used(site, client, cursor)};
}

}  // namespace

Recovery measure_recovery(Site& site) {
  Recovery row{site.fabric_name()};
  attempt(row, [&] {
    if (!site.emulator) throw NotMeasured(Outcome::skipped, "only the emulated NIC can be told to lose a link");
    const std::string key = site.new_key();
    Line(site).store(key, site.payload(0, recovery_size));
    std::vector<double> samples;
    row.path = Path::rdma;
    while (samples.size() < least_samples) {
      const auto client = make_client(site, {Path::rdma, 1, recovery_size, true});
      row.fabric = fabric_with(site, client->transport());
      const auto device = timed_get(site, *client, key).device;
      if (!device) throw NotMeasured(Outcome::declined, "a GET did not go by RDMA while every link was up");
      const DeadLink dead(*device, client->label());
      try {
        const Sample sample = timed_get(site, *client, key);
        samples.push_back(sample.seconds);
        if (!sample.device) row.path = Path::http;
      } catch (const Refusal& refusal) {
        throw NotMeasured(Outcome::skipped, std::string("the client does not recover: ") + refusal.what());
      }
    }
    row.samples = samples.size();
    row.seconds = percentile(samples, 500).value();
  });
  return row;
}

}  // namespace objwire::bench
