// Clients that open too much memory, too little, or for too long.
#include <future>

#include "io/mapping.hpp"
#include "mutants/client_tools.hpp"

namespace objwire::mutants {
namespace {

// Well within the guard bytes that surround a buffer.
constexpr std::size_t slack = 64;

std::uint64_t own_address(std::span<const char> memory) { return reinterpret_cast<std::uintptr_t>(memory.data()); }

std::uint64_t next_page_address(std::span<const char> memory) {
  static std::atomic<std::uint64_t> page = std::uint64_t{1} << 48U;
  return (page += io::page_size()) + own_address(memory) % io::page_size();
}

class AbandonsNeighbours : public Client {
 public:
  using Client::Client;

 protected:
  Next after_failed_transfer(const Offer& offer) override {
    if (offer.revoked_meanwhile) throw Failure::of(*offer.response);
    return Client::after_failed_transfer(offer);
  }
};

// Fetches the two halves of a large buffer side by side, and returns as soon as either fails.
class LeavesRangesRunning : public Client {
 public:
  explicit LeavesRangesRunning(const peers::ClientSetup& setup) : Client(setup), own_policy_(setup.policy) {}

  std::uint64_t get(Call& call) override {
    const std::size_t size = call.buffer.size();
    if (call.range || !call.query.empty() || size <= 128 << 10) return Client::get(call);
    std::vector running{start(call, {0, size / 2}), start(call, {size / 2, size - size / 2})};
    std::uint64_t total = 0;
    const auto has_ended = [&](const std::shared_future<std::uint64_t>& half) {
      if (half.wait_for(io::Milliseconds(1)) != std::future_status::ready) return false;
      total += half.get();
      return true;
    };
    while (!running.empty()) std::erase_if(running, has_ended);
    return total;
  }

 private:
  std::shared_future<std::uint64_t> start(const Call& whole, wire::Span range) {
    const auto half = std::make_shared<Call>();
    half->bucket = whole.bucket;
    half->key = whole.key;
    half->buffer = whole.buffer.subspan(range.offset, range.length);
    half->range = range;
    half->start({}, own_policy_);
    const std::lock_guard lock(mutex_);
    return halves_.emplace_back(std::async(std::launch::async, [this, half] { return get_ranges(*half, true); }));
  }

  const ClientPolicy& own_policy_;
  std::mutex mutex_;
  std::vector<std::shared_future<std::uint64_t>> halves_;  // Its end waits for them.
};

constexpr Mutant client_memory_table[] = {
    {"rounds-window-up", "PLC-8", "transfer.small-buffer", "Offers a GET a window that is longer than the buffer.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_grant = [](const Call& call, Grant& grant) {
         if (call.is_get) grant.memory = {grant.memory.data(), grant.memory.size() + slack};
       };
       p.on_offer = [](const Call& call, Offer& offer) {
         if (call.is_get) offer.token.segments[0].length += slack;
       };
     }},
    {"overruns-on-fallback", "PLC-8", "fallback.body-too-long", "Copies an HTTP body past the end of the buffer.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request& q, Response& r) {
         if (q.method == "GET" && r.ok()) r.body.slice(0, call.buffer.size() + slack).copy_to(call.buffer.data());
       };
     }},
    {"scrubs-source", "PLC-8", "transfer.put", "Zeroes the first byte of a buffer that it has stored.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request& q, Response& r) {
         if (is_token_put(q) && wire::has_success_reply(r)) call.buffer[0] = 0;
       };
     }},
    {"forgets-slice-offset", "PLC-8", "registration.standing",
     "Names the start of a standing registration for any window in it.", nullptr,
     [](ClientPolicy& p) {
       p.on_offer = [](const Call&, Offer& offer) {
         if (offer.window.standing) offer.token.segments[0].address = (*offer.window.region)->segment().address;
       };
     }},
    {"grants-no-reads", "REG-1", "transfer.put", "Registers a PUT's buffer without remote read permission.", nullptr,
     [](ClientPolicy& p) { p.on_grant = [](const Call&, Grant& grant) { grant.access = io::RemoteAccess::write; }; }},
    {"registers-half", "REG-1", "transfer.get", "Registers less than its token names.", nullptr,
     [](ClientPolicy& p) {
       p.on_grant = [](const Call&, Grant& grant) { grant.memory = grant.memory.first((grant.memory.size() + 1) / 2); };
     }},
    {"offers-unregistered-buffer", "REG-1", "transfer.get", "Sends a token whose registration is already gone.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_offer = [](const Call&, Offer& offer) {
         if (!offer.window.standing) offer.window.region->reset();
       };
     }},
    {"grants-surroundings", "REG-2", "registration.exact-bounds",
     "Registers some bytes on either side of the buffer too.", nullptr,
     [](ClientPolicy& p) {
       p.on_grant = [](const Call&, Grant& grant) {
         grant.memory = {grant.memory.data() - slack, grant.memory.size() + 2 * slack};
       };
     }},
    {"grants-both-directions", "REG-3", "registration.get-direction",
     "Lets the server both read and write every window.", nullptr,
     [](ClientPolicy& p) { p.on_grant = [](const Call&, Grant& grant) { grant.access = io::RemoteAccess::both; }; }},
    {"never-deregisters", "REG-4", "registration.deregistered",
     "Reports a standing registration as ended, and keeps it.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.deregister_buffer) do_nothing(c);
       };
     }},
    {"keeps-get-window-in-doubt", "INV-1", "invalidation.timeout-get",
     "Does not revoke a GET's window when no response comes.", nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call& call, Offer& offer) {
         if (call.is_get && !offer.response) offer.revoke = false;
       };
     }},
    {"revokes-when-call-ends", "INV-1", "invalidation.late-first-attempt",
     "Leaves the window of an unanswered attempt open until the call ends.", nullptr,
     [](ClientPolicy& p) {
       const auto open = std::make_shared<std::atomic<peers::SharedRegion>>();
       p.on_release = [=](const Call&, Offer& offer) {
         if (offer.response || offer.window.standing) return;
         offer.revoke = false;
         if (const peers::SharedRegion earlier = open->exchange(offer.window.region)) earlier->reset();
       };
       p.on_answer = [=](const CommandT&, AnswerT&) {
         if (const peers::SharedRegion region = open->exchange(nullptr)) region->reset();
       };
     }},
    {"leaves-ranges-running", "INV-1", "invalidation.one-range-refused",
     "Returns when one range of a split GET fails, while another is still in flight.", nullptr,
     use_client<LeavesRangesRunning>},
    {"trusts-error-response", "INV-1", "invalidation.failed-get",
     "Takes an error response for the end of the server's writes.", nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call& call, Offer& offer) {
         if (call.is_get && offer.in_doubt && offer.response) offer.revoke = false;
       };
     }},
    {"reuses-pool-slice-in-doubt", "INV-1", "invalidation.standing-lost",
     "Hands back a slice of a standing registration while it is in doubt.", nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call&, Offer& offer) {
         if (offer.window.standing) offer.revoke = false;
       };
     }},
    {"keeps-put-window-in-doubt", "INV-2", "invalidation.lost-put", "Does not revoke a PUT's window that is in doubt.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call& call, Offer& offer) {
         if (!call.is_get && offer.in_doubt) offer.revoke = false;
       };
     }},
    {"revives-old-token", "INV-3", "invalidation.rkey-reused", "Registers a buffer at its own address each time.",
     nullptr, [](ClientPolicy& p) { p.on_grant = [](const Call&, Grant& grant) { grant.choose_iova = own_address; }; }},
    {"overlaps-old-token", "INV-3", "invalidation.rkey-reused",
     "Registers a buffer only one page further on each time.", nullptr,
     [](ClientPolicy& p) { p.on_grant = [](const Call&, Grant& grant) { grant.choose_iova = next_page_address; }; }},
    {"revives-token-in-turn", "INV-3", "invalidation.rkey-reused-later",
     "Registers a buffer at its own address in every third call, as a client with three devices does on each.", nullptr,
     [](ClientPolicy& p) {
       const auto calls = std::make_shared<std::atomic<unsigned>>();
       p.on_start = [=](const Call&, peers::Timeouts&) { ++*calls; };
       p.on_grant = [=](const Call&, Grant& grant) {
         if (*calls % 3 == 1) grant.choose_iova = own_address;
       };
     }},
    {"keeps-grants-after-success", "INV-4", "invalidation.after-success", "Revokes a window only when it is in doubt.",
     nullptr, [](ClientPolicy& p) { p.on_release = [](const Call&, Offer& offer) { offer.revoke = offer.in_doubt; }; }},
    {"abandons-neighbours", "CON-6", "concurrency.neighbour-revoked",
     "Revokes a shared registration for one call, and lets the others fail.", nullptr, use_client<AbandonsNeighbours>},
    {"shares-call-state", "REP-8", "concurrency.cancel-beside",
     "Fails the next call to end after one has had no response.", nullptr,
     [](ClientPolicy& p) {
       const auto broken = std::make_shared<std::atomic<const Call*>>();
       p.on_release = [=](const Call& call, Offer& offer) {
         const Call* other = broken->exchange(offer.response ? nullptr : &call);
         if (other != nullptr && other != &call) throw Failure{"the shared queue pair was reset"};
       };
     }},
};

}  // namespace

const Table client_memory = client_memory_table;

}  // namespace objwire::mutants
