// The benchmark's own client: one request for each call, on a connection for each stream.
#include <fmt/core.h>

#include <deque>

#include "bench/line.hpp"
#include "bench/route.hpp"
#include "bindings/cuobject/reply.hpp"
#include "io/mapping.hpp"
#include "wire/s3.hpp"

namespace objwire::bench {
namespace {

class OwnClient final : public Client {
 public:
  OwnClient(Site& site, const Purpose& purpose) : site_(site), purpose_(purpose), memory_(purpose.memory) {
    const bool rdma = purpose.path == Path::rdma && purpose.streams > 0;
    if (rdma) dc_ = chooses_dc(site);
    for (unsigned index = 0; index < purpose.streams; ++index) {
      Stream& stream = streams_.emplace_back(site);
      if (rdma) stream.route.emplace(site.lab, site.lab.devices.front(), dc_);
    }
  }

  std::string name() const override { return "objwire " OBJWIRE_VERSION; }
  std::string checksum() const override { return "crc32c"; }
  std::string transport() const override { return dc_ ? "DC" : "RC"; }
  std::span<char> memory() override { return {memory_.data(), memory_.size()}; }
  CpuMeter cpu() const override { return CpuMeter::of_this_process(); }
  std::uint32_t label() const override { return site_.label; }

  void register_buffer(std::span<char> buffer) override {
    standing_.emplace(grant(site_.lab.devices.front(), buffer, io::RemoteAccess::both));
    standing_start_ = buffer.data();
  }
  void deregister_buffer(std::span<char>) override { standing_.reset(); }

  std::optional<Path> perform(unsigned index, const Call& call) override {
    Stream& stream = streams_[index];
    const auto& devices = site_.lab.devices;
    for (std::size_t next = 1; stream.route; ++next) {
      try {
        by_rdma(stream, call);
        return Path::rdma;
      } catch (const io::Error&) {
        if (!purpose_.recovers) throw;
      }
      standing_.reset();
      stream.route.reset();
      if (next < devices.size()) stream.route.emplace(site_.lab, devices[next], dc_);
    }
    stream.line.carry(call);
    return Path::http;
  }

 private:
  struct Stream {
    explicit Stream(Site& site) : line(site) {}
    Line line;
    std::optional<Route> route;
  };

  void by_rdma(Stream& stream, const Call& call) {
    const bool put = call.operation == Operation::put;
    trace::Request request = stream.line.request_for(call);
    std::optional<io::Region> own;
    if (!standing_)
      own = grant(stream.route->device, call.buffer, put ? io::RemoteAccess::read : io::RemoteAccess::write);
    const trace::Segment whole = (own ? own : standing_)->segment();
    const std::uint64_t skip = own ? 0 : call.buffer.data() - standing_start_;
    stream.route->add_token(request, {whole.address + skip, call.buffer.size(), whole.rkey});

    const auto [response, in_band] = stream.line.send(request, call.buffer, false);
    const wire::Outcome outcome = wire::outcome_of(response);
    if (outcome == wire::Outcome::declined || outcome == wire::Outcome::ignored)
      throw NotMeasured(Outcome::declined, fmt::format("the server {} the token", wire::name(outcome)));
    require_success(call.operation, response);
    if (outcome != wire::Outcome::rdma || in_band > 0) throw io::Error("the server's RDMA reply is not valid");
    if (const auto why = wire::inconsistency(request, call.buffer.size(), response))
      throw io::Error("the server's RDMA reply is not valid: " + *why);
    if (!put) require_whole(call, wire::count_of(response).value_or(0));
  }

  Site& site_;
  const Purpose purpose_;
  const io::Mapping memory_;
  bool dc_ = true;
  std::deque<Stream> streams_;
  std::optional<io::Region> standing_;
  const char* standing_start_ = nullptr;
};

}  // namespace

std::unique_ptr<Client> own_client(Site& site, const Purpose& purpose) {
  return std::make_unique<OwnClient>(site, purpose);
}

}  // namespace objwire::bench
