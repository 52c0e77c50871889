#include "device/borrower.hpp"

#include <cstdlib>
#include <thread>

#include "device/node.hpp"

namespace objwire::nic {
namespace {

constexpr std::uint64_t least_write = 256 << 10;
constexpr std::uint64_t largest_region = 256 << 20;  // A region is pinned whole.
constexpr std::chrono::milliseconds idle_limit{2000};
constexpr unsigned lazy_peer_access = 1;

std::atomic<int> openings = 0;

/// The driver must not be torn down while a thread is making a context.
void await_openings() {
  const auto deadline = Clock::now() + std::chrono::seconds(10);
  while (openings > 0 && Clock::now() < deadline) ::usleep(1000);
}

bool has_started_cuda() {
  int device = 0;
  return Cuda::present() != nullptr && Cuda::present()->device_at(&device, 0) == 0;
}

Cuda::Context make_context(const Cuda::BusId& bus_id) {
  const Cuda* cuda = Cuda::load();
  std::atexit(await_openings);  // Again, to come before the handlers that the driver has just added.
  int device = 0;
  Cuda::Context context = nullptr;
  const bool made = cuda != nullptr && cuda->device_on_bus(&device, bus_id.data()) == 0 &&
                    cuda->retain_primary(&context, device) == 0;
  return made ? context : nullptr;
}

}  // namespace

bool Borrower::wants(const Work& work) {
  const Subject& subject = work.request.subject;
  if (subject.length < least_write || subject.opcode != Opcode::write || !is_device_key(subject.rkey)) return false;
  // Unpinning waits for a process's kernels, and its pins would clash with ours.
  if (!allowed_) allowed_ = gpu_feature("lease") && !has_started_cuda();
  const Region* region = work.scatter.size() == 1 ? node_.memory.find(work.scatter[0].lkey) : nullptr;
  if (!*allowed_ || region == nullptr || region->device || region->length > largest_region) return false;
  const auto pinned = pinned_.find(region);
  return pinned == pinned_.end() || pinned->second != nullptr;
}

// A context takes a good part of a second to make, so a thread does that while WRITEs cross the ring.
Borrower::Gpu* Borrower::gpu_at(const Cuda::BusId& bus_id) {
  const auto [at, is_new] = gpus_.try_emplace(bus_id);
  Gpu& gpu = at->second;
  if (is_new && bus_id.back() == '\0') {
    std::atexit(await_openings);
    std::thread([&gpu, bus_id] {
      ++openings;
      gpu.context = make_context(bus_id);
      gpu.state = gpu.context != nullptr ? Gpu::State::open : Gpu::State::failed;
      --openings;
    }).detach();
  }
  return gpu.state == Gpu::State::open ? &gpu : nullptr;
}

bool Borrower::pin(const Region& region, Gpu& gpu) {
  const auto [at, is_new] = pinned_.try_emplace(&region);
  if (is_new) {
    const bool writable = is_writable(reinterpret_cast<std::uintptr_t>(region.addr), region.length);
    const unsigned flags = Cuda::portable | (writable ? 0 : Cuda::read_only);
    if (Cuda::present()->pin(region.addr, region.length, flags) == 0) at->second = &gpu;
  }
  return at->second != nullptr;
}

Cuda::Address Borrower::open(const Channel& channel, const LeaseTerms& terms, Gpu& gpu) {
  const auto [at, is_new] = allocations_.try_emplace({&channel, terms.allocation}, Allocation{&gpu});
  Allocation& allocation = at->second;
  allocation.used = Clock::now();
  if (is_new) {
    if (Cuda::present()->open_shared(&allocation.start, {terms.handle}, lazy_peer_access) != 0) allocation.start = 0;
    node_.wake_at(allocation.used + idle_limit);
  }
  return allocation.start;
}

bool Borrower::start(const QueuePair& qp, const Work& work, const Lease& lease) {
  const auto terms = lease.terms();
  Gpu* gpu = terms ? gpu_at(terms->gpu) : nullptr;
  const std::uint64_t length = work.request.subject.length;
  const Pieces source = node_.memory.resolve(qp.qp_base.pd, work.scatter, 0, length, 0);
  if (!terms || gpu == nullptr || source.refusal != nullptr || source.on_device) return false;
  const Cuda& cuda = *Cuda::present();
  const InContext entered(cuda, gpu->context);
  const Cuda::Address allocation = entered ? open(*qp.channel, *terms, *gpu) : 0;
  if (allocation == 0 || !pin(*node_.memory.find(work.scatter[0].lkey), *gpu)) return false;
  if (gpu->idle.empty()) {
    Cuda::Stream stream = nullptr;
    if (cuda.create_stream(&stream, Cuda::non_blocking) != 0) return false;
    gpu->idle.push_back(stream);
  }
  if (!lease.take()) return false;
  const bool started = cuda.copy_in(allocation + terms->offset, source.list[0].iov_base, length, gpu->idle.back()) == 0;
  lease.started();
  if (!started) {
    lease.finished(false);
    return false;
  }
  const std::lock_guard guard(copies_mutex_);
  copies_.push_back({gpu, gpu->idle.back(), qp.flow(), lease});
  gpu->idle.pop_back();
  is_copying_ = true;
  return true;
}

std::optional<bool> Borrower::has_news() {
  if (!is_copying_) return std::nullopt;
  const std::lock_guard guard(copies_mutex_);
  bool any = false;
  for (Copy& copy : copies_) {
    if (!copy.landed) {
      const InContext entered(*Cuda::present(), copy.gpu->context);
      const int status = Cuda::present()->query_stream(copy.stream);
      if (status == Cuda::not_ready) continue;
      copy.lease.finished(copy.landed.emplace(status == 0));
    }
    any = true;
  }
  return any;
}

void Borrower::drain() {
  if (!is_copying_) return;
  const std::lock_guard guard(copies_mutex_);
  for (Copy& copy : copies_) {
    if (copy.landed) continue;
    const InContext entered(*Cuda::present(), copy.gpu->context);
    copy.lease.finished(copy.landed.emplace(Cuda::present()->await_stream(copy.stream) == 0));
  }
}

void Borrower::collect() {
  std::list<Copy> ended;
  {
    const std::lock_guard guard(copies_mutex_);
    for (auto next = copies_.begin(); next != copies_.end();) {
      if (const auto at = next++; at->landed) ended.splice(ended.end(), copies_, at);
    }
    is_copying_ = !copies_.empty();
  }
  for (const Copy& copy : ended) {
    copy.gpu->idle.push_back(copy.stream);
    node_.requester.end_lease(copy.flow, copy.lease.operation(), copy.landed == true);
  }
}

void Borrower::forget(const Region& region) {
  const auto pinned = pinned_.extract(&region);
  if (!pinned || pinned.mapped() == nullptr) return;
  drain();
  const InContext entered(*Cuda::present(), pinned.mapped()->context);
  Cuda::present()->unpin(region.addr);
}

template <class Which>
void Borrower::close_if(Which which) {
  std::erase_if(allocations_, [&](const auto& entry) {
    const auto& [key, allocation] = entry;
    if (!which(key.first, allocation)) return false;
    drain();
    const InContext entered(*Cuda::present(), allocation.gpu->context);
    if (allocation.start != 0) Cuda::present()->close_shared(allocation.start);
    return true;
  });
}

void Borrower::lose(const Channel& channel) {
  close_if([&](const Channel* to, const Allocation&) { return to == &channel; });
}

void Borrower::review() {
  close_if([](const Channel*, const Allocation& allocation) { return allocation.used + idle_limit <= Clock::now(); });
  for (const auto& [key, allocation] : allocations_) node_.wake_at(allocation.used + idle_limit);
}

void Borrower::leave_parent() {
  if (!gpus_.empty()) allowed_ = false;
  openings = 0;
  pinned_.clear();
  allocations_.clear();
  is_copying_ = false;  // The agent may have held the lock on `copies_`, so they are left alone.
}

}  // namespace objwire::nic
