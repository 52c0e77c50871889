#include "peers/server/mover.hpp"

#include <algorithm>

namespace objwire::peers {
namespace {

using Arrivals = std::map<std::uint64_t, trace::Content>;

Transfer plan(const wire::Token& token, std::uint64_t length, std::int64_t offset) {
  Transfer transfer{.dc_target = token.dc};
  std::uint64_t planned = 0;
  for (const trace::Segment& segment : token.segments) {
    const std::int64_t room = static_cast<std::int64_t>(segment.length) - offset;
    const bool last = &segment == &token.segments.back();
    const std::uint64_t size = last ? length - planned : std::min<std::uint64_t>(std::max(room, {0}), length - planned);
    if (size > 0) transfer.pieces.push_back({planned, {segment.address + offset, size, segment.rkey}});
    planned += size;
    offset = std::max(-room, {0});
  }
  transfer.cut(staging_size);
  return transfer;
}

// Waits for the flushed operations too, so that none is outstanding when the response leaves.
bool await(Channel& channel, Transfer& transfer, std::span<const Piece> batch, io::Deadline deadline,
           Arrivals& arrivals) {
  std::uint64_t staged = 0;
  for (const Piece& piece : batch) {
    std::optional<unsigned> status;
    while (!(status = channel.queue_pair->complete(std::min(deadline, io::after(io::Milliseconds(50)))))) {
      if (channel.closed || io::Clock::now() >= deadline) return false;
    }
    if (*status != 0 && !transfer.status) transfer.status = status;
    if (!transfer.write && !transfer.status) {
      arrivals[piece.offset] = trace::Content(std::string(&channel.staging[staged], piece.remote.length));
    }
    staged += piece.remote.length;
  }
  return !transfer.status && !channel.closed;
}

Transfer::End run_batches(Transfer& transfer, io::Milliseconds completion_timeout, Arrivals& arrivals) {
  Channel& channel = *transfer.channel;
  for (std::span<const Piece> rest = transfer.pieces; !rest.empty();) {
    const std::lock_guard lock(channel.in_use);
    if (transfer.may_post && !transfer.may_post()) return Transfer::End::stopped;
    if (channel.closed) return Transfer::End::failed;
    const auto batch = next_batch(rest);
    rest = rest.subspan(batch.size());
    try {
      post_batch(channel, transfer, batch);
      transfer.left_in_doubt = !await(channel, transfer, batch, io::after(completion_timeout), arrivals);
    } catch (const io::Error&) {
      transfer.left_in_doubt = true;
    }
    if (transfer.left_in_doubt) {
      channel.closed = true;
      channel.queue_pair.reset();
      return Transfer::End::failed;
    }
  }
  return Transfer::End::done;
}

}  // namespace

Channel::Channel(const std::shared_ptr<io::Device>& owner, io::QueuePair pair, const ServerPolicy& policy)
    : device(owner),
      staging(std::make_unique_for_overwrite<char[]>(staging_size)),
      region(owner, staging.get(), staging_size, policy.staging_access),
      queue_pair(std::move(pair)) {}

Transfer Transfer::writing(const wire::Token& token, trace::Content payload, std::int64_t offset) {
  Transfer transfer = plan(token, payload.size(), offset);
  transfer.bytes = std::move(payload);
  return transfer;
}

Transfer Transfer::reading(const wire::Token& token, std::uint64_t length, std::int64_t offset) {
  Transfer transfer = plan(token, length, offset);
  transfer.write = false;
  return transfer;
}

void Transfer::cut(std::uint64_t size) {
  for (const auto& [offset, remote] : std::exchange(pieces, {})) {
    for (std::uint64_t at = 0; at < remote.length; at += size) {
      pieces.push_back({offset + at, {remote.address + at, std::min(size, remote.length - at), remote.rkey}});
    }
  }
}

std::span<const Piece> next_batch(std::span<const Piece> pieces) {
  std::size_t count = 0;
  for (std::uint64_t used = 0; count < std::min<std::size_t>(pieces.size(), io::QueuePair::depth); ++count) {
    used += pieces[count].remote.length;
    if (used > staging_size) break;
  }
  return pieces.first(count);
}

void post_batch(Channel& channel, const Transfer& transfer, std::span<const Piece> batch) {
  std::uint64_t staged = 0;
  for (const Piece& piece : batch) {
    if (transfer.write) transfer.bytes.slice(piece.offset, piece.remote.length).copy_to(&channel.staging[staged]);
    channel.queue_pair->post({transfer.write, &channel.region, staged, piece.remote, transfer.dc_target});
    staged += piece.remote.length;
  }
}

Mover::Mover(std::vector<std::shared_ptr<io::Device>> devices, const ServerPolicy& policy)
    : devices_(std::move(devices)), policy_(policy) {}

bool Mover::has_dc() const { return std::ranges::any_of(devices_, &io::Device::has_dc); }

std::shared_ptr<io::Device> Mover::device_for(const wire::QueuePairAddress& peer, bool dc) const {
  std::shared_ptr<io::Device> best;
  int best_rank = 0;
  for (const auto& device : devices_) {
    const auto own = device->address(io::family_of(peer));
    if (!own || (own->lid == 0) != (peer.lid == 0) || (own->lid == 0 && !peer.global) || (dc && !device->has_dc())) {
      continue;
    }
    if (!dc && !peer.global && device->needs_global_route()) continue;
    const int rank = !device->link_is_up() ? 1 : own->gid == peer.gid && own->lid == peer.lid ? 3 : 2;
    if (rank > best_rank) best = device;
    best_rank = std::max(rank, best_rank);
  }
  return best;
}

std::shared_ptr<Channel> Mover::take_initiator(const wire::QueuePairAddress& target) {
  const auto device = device_for(target, true);
  if (!device) return nullptr;
  if (const std::lock_guard lock(mutex_); idle_.contains(device.get())) return idle_.extract(device.get()).mapped();
  return std::make_shared<Channel>(device, io::QueuePair::dc_initiator(device), policy_);
}

void Mover::run(Transfer& transfer) {
  transfer.status.reset();
  transfer.left_in_doubt = false;
  if (transfer.dc_target) transfer.channel = take_initiator(*transfer.dc_target);
  Arrivals arrivals;
  transfer.end = transfer.channel ? run_batches(transfer, policy_.completion_timeout, arrivals) : Transfer::End::failed;
  if (!transfer.write) transfer.bytes = {};
  for (const auto& arrival : arrivals) transfer.bytes.append(arrival.second);
  if (transfer.dc_target && transfer.end == Transfer::End::done) {
    const std::lock_guard lock(mutex_);
    const io::Device* device = transfer.channel->device.get();
    idle_.emplace(device, std::move(transfer.channel));
  }
}

}  // namespace objwire::peers
