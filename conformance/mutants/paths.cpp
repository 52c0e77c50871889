// Servers and clients that go wrong on a card's addresses, time-outs and pinned pages.
#include <netinet/in.h>

#include <semaphore>
#include <set>

#include "mutants/client_tools.hpp"
#include "mutants/server_tools.hpp"

namespace objwire::mutants {
namespace {

class StaysOnDeclinedPath : public Client {
 public:
  using Client::Client;

 protected:
  void after_decline(const Offer&) override {}
};

class CachesRegistrations : public Client {
 public:
  using Client::Client;

 protected:
  peers::Delivery transfer(Call& call, Request plain, std::span<char> memory) override {
    if (const std::lock_guard lock(mutex_); !call.buffer.empty() && known_.insert(call.buffer.data()).second)
      register_buffer(call.buffer);
    return Client::transfer(call, std::move(plain), memory);
  }

 private:
  std::mutex mutex_;
  std::set<const char*> known_;
};

bool is_known_address(const wire::QueuePairAddress& address) { return address.gid[13] < 0x80; }

constexpr Mutant paths_table[] = {
    {"has-no-queue-pair-timeout", "ERR-1", "errors.dead-target",
     "Sets its queue pairs' timeout to 0, and waits for a completion without limit.",
     [](ServerPolicy& p) {
       p.ack_timeout = 0;
       p.completion_timeout = std::chrono::hours(1);
     }},
    {"aims-at-own-lid", "PATH-1", "multipath.lid", "Builds the address handle with its first port's LID.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         if (t.dc_target)
           t.dc_target->lid = x.backend.mover.device_for({.lid = 1}, true)->address(io::Family::ipv4)->lid;
       };
     }},
    {"drops-lid-with-gid", "PATH-1", "multipath.lid-and-gid", "Leaves the LID out of an address that has a GID.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange&, Transfer& t) {
         if (t.dc_target && t.dc_target->global) t.dc_target->lid = 0;
       };
     }},
    {"declines-dead-path", "PATH-5", "multipath.unreachable", "Declines a token whose address it cannot resolve.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.token && x.parsed.token->dc && !is_known_address(*x.parsed.token->dc)) x.declined = true;
       };
     }},
    {"connects-one-at-a-time", "RC-10", "control.connect-beside-unreachable",
     "Holds one lock while it moves a queue pair to RTR.",
     [](ServerPolicy& p) {
       const auto turn = std::make_shared<std::binary_semaphore>(1);
       p.on_request = [=](Exchange& x) {
         if (x.message.body.AsConnect() != nullptr) turn->acquire();
       };
       p.on_response = [=](Exchange& x, Response&) {
         if (x.message.body.AsConnect() != nullptr) turn->release();
       };
     }},
    {"hides-unreachable-client", "RC-11", "control.connect-beside-unreachable",
     "Answers `other` when it cannot resolve a client's address.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.message.body.AsConnect() != nullptr && r.status == 400)
           r = wire::control_error(control::ErrorCode::other);
       };
     }},
    {"sends-wrong-lid", "REG-1", "multipath.lid", "Writes its port's LID into its token in the wrong byte order.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_offer = [](const Call&, Offer& offer) {
         if (offer.token.dc) offer.token.dc->lid = htons(offer.token.dc->lid);
       };
     }},
    {"stays-on-declined-path", "PATH-6", "multipath.dead-path-declined", "Never leaves a path after a decline.",
     nullptr, use_client<StaysOnDeclinedPath>},
    {"never-tries-rc", "RC-9", "multipath.dc-fails", "Falls back to HTTP when DC fails, although it has RC.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& command) {
         if (auto* settings = settings_of(command)) settings->transport = "dc";
       };
     }},
    {"caches-registrations", "REG-5", "registration.pages-replaced", "Keeps each buffer's registration by its address.",
     nullptr, use_client<CachesRegistrations>},
};

}  // namespace

const Table paths = paths_table;

}  // namespace objwire::mutants
