#include "peers/client/queue.hpp"

#include <algorithm>

namespace objwire::peers {
namespace {

constexpr std::uint32_t default_lifetime_ms = 600'000;

}  // namespace

std::shared_ptr<ClientQueue> standard_client_queue(Client& client, std::uint32_t slots) {
  return std::make_shared<ClientQueue>(client, slots);
}

std::shared_ptr<ClientQueue> Client::open_queue(Call& call, const std::vector<trace::ObjectName>& objects,
                                                std::uint32_t slots, std::uint32_t lifetime_ms) {
  std::shared_ptr<ClientQueue> queue;
  const auto write = [&](Offer& offer) {
    queue = policy_.make_queue(*this, slots);
    const io::Ring& ring = queue->ring_;
    const trace::Segment place =
        queue->region_.emplace(offer.path->device, ring.data(), ring.layout.size(), io::RemoteAccess::both).segment();
    control::OpenQueueT open;
    open.session = offer.token.session;
    open.token = wire::to_ow1(offer.token);
    open.objects = wire::to_message(objects);
    open.ring = std::make_unique<control::RingT>(control::RingT{{}, place.address, place.rkey, slots});
    open.lifetime_ms = lifetime_ms != 0 ? lifetime_ms : default_lifetime_ms;
    return wire::make_body(std::move(open));
  };
  const auto settle = [&](Offer& offer, bool opened) {
    queue->offer_ = offer;
    if (!opened) queue->revoke(call);
  };
  if (!send_read_request(call, "queue", write, settle))
    throw Failure{"the server does not offer queues", adapter::Outcome::declined};
  return queue;
}

void ClientQueue::revoke(const Call& call) {
  offer_.in_doubt = true;
  client_.release(call, offer_);
  offer_.window = {};
  revoke_ring();
}

void ClientQueue::close() {
  const std::lock_guard lock(mutex_);
  waiting_.clear();
  if (std::exchange(closed_, true)) return;
  const control::WelcomeT& welcome = offer_.session->welcome;
  const control::BodyUnion request = wire::make_body(control::CloseQueueT{{}, welcome.session, offer_.token.sequence});
  client_.endpoint_.send_cleanup(wire::control_request(wire::encode_message(request), welcome.instance));
  revoke(Call());
}

bool ClientQueue::is_slot_free(std::uint64_t ticket) const {
  return ticket < slots() || !waiting_.contains(ticket - slots());
}

wire::Entry ClientQueue::entry_for(const trace::Read& read, std::uint64_t ticket) const { return {read, ticket}; }

std::optional<wire::ReadStatus> ClientQueue::status_of(std::uint64_t completion, std::uint64_t ticket) const {
  return wire::status_in(completion, ticket);
}

bool ClientQueue::advance(const std::vector<trace::Read>& reads, std::size_t& next, Statuses& statuses) {
  const std::lock_guard lock(mutex_);
  if (closed_) throw Failure{"the queue is closed"};
  // End is loaded first, so that the completions that came before it are taken.
  const bool ended = ring_.end() != 0;
  const std::size_t taken = std::erase_if(waiting_, [&](const auto& entry) {
    const auto& [ticket, status] = entry;
    *status = status_of(ring_.completion(ticket), ticket);
    return status->has_value();
  });
  const bool finished = std::ranges::all_of(statuses, [](auto& status) { return status.has_value(); });
  if (ended && !finished) throw Failure{"the server has ended the queue"};
  const std::size_t first = next;
  for (; next < reads.size() && is_slot_free(tail_); ++next) {
    ring_.write(tail_, entry_for(reads[next], tail_));
    waiting_[tail_++] = &statuses[next];
  }
  ring_.store_tail(tail_);
  return finished || taken > 0 || next > first;
}

std::vector<bool> ClientQueue::read(Call& call, const std::vector<trace::Read>& reads) {
  Statuses statuses(reads.size());
  const auto finished = [&] {
    const std::lock_guard lock(mutex_);
    return std::ranges::all_of(statuses, [](auto& status) { return status.has_value(); });
  };
  try {
    for (std::size_t next = 0; !finished(); call.renew()) {
      io::poll_until(io::Deadline::max(), [&] {
        call.check();
        return advance(reads, next, statuses);
      });
    }
  } catch (const Failure&) {
    abort_reads();
    const std::lock_guard lock(mutex_);
    waiting_.clear();
    throw;
  }
  std::vector<bool> delivered;
  for (const auto& status : statuses) delivered.push_back(status == wire::ReadStatus::ok);
  return delivered;
}

}  // namespace objwire::peers
