#include "steps/windows.hpp"

namespace objwire::run {
namespace {

using Flaw = vector::WindowSpec::Flaw;

const std::uint64_t page = io::page_size();
constexpr std::uint64_t pool_size = 16 << 20;

}  // namespace

std::vector<trace::Segment> OfferedWindow::split(const std::vector<std::uint64_t>& lengths,
                                                 const std::shared_ptr<io::Device>& device) {
  if (lengths.empty() || !device) return {segment};
  std::vector<trace::Segment> segments;
  std::uint64_t offset = 0;
  for (std::size_t index = 0; index <= lengths.size(); ++index) {
    const std::uint64_t length = index < lengths.size() ? lengths[index] : buffer.size() - offset;
    if (length == 0 || length > buffer.size() - offset) throw io::Error("the vector's segments do not fit its window");
    char* data = buffer.data() + offset;
    const std::uint64_t address = ((lengths.size() + 1 - index) << 36) + reinterpret_cast<std::uintptr_t>(data) % page;
    segments.push_back(pieces.emplace_back(device, data, length, io::RemoteAccess::both, address).segment());
    offset += length;
  }
  return segments;
}

OfferedWindow& Windows::from_pool(const std::shared_ptr<io::Device>& device, std::uint64_t size,
                                  const trace::Content& guard) {
  if (!pool_) {
    pool_ = std::make_shared<io::Mapping>(pool_size);
    pool_region_ = std::make_shared<io::Region>(device, pool_->data(), pool_size, io::RemoteAccess::both);
  }
  const std::uint64_t offset = pool_used_ + Buffer::guard_size;
  pool_used_ = offset + size + Buffer::guard_size;
  if (pool_used_ > pool_size) throw io::Error("the vector's pooled windows take more than 16 MiB");
  const trace::Segment whole = pool_region_->segment();
  return windows_.emplace_back(pool_, pool_region_, Buffer(pool_->data() + offset, size, size, guard),
                               trace::Segment{whole.address + offset, size, whole.rkey});
}

OfferedWindow& Windows::make(const vector::WindowSpec& spec, const std::shared_ptr<io::Device>& device, bool for_put,
                             std::uint64_t size, std::uint64_t payload, const trace::Content& guard) {
  if (spec.pooled && device) return from_pool(device, size, guard);
  const auto memory = std::make_shared<io::Mapping>(size + 3 * page);
  char* data = memory->data() + page + (spec.address ? *spec.address % page : spec.misalign);
  OfferedWindow& window = windows_.emplace_back(
      memory, nullptr, Buffer(data, size, Buffer::worth_watching(size, payload), guard), trace::Segment{0, size, 0});
  if (!device) return window;

  // By default the guards are registered too, as a pool's other buffers would be, so that an overrun lands.
  const bool exact = (spec.exact || spec.address || spec.flaw == Flaw::short_region) && size > 0;
  const std::uint64_t margin = exact ? 0 : Buffer::guard_size;
  const std::uint64_t length = spec.flaw == Flaw::short_region && exact ? (size + 1) / 2 : size + 2 * margin;
  io::RemoteAccess access = io::RemoteAccess::both;
  if (spec.exact || spec.flaw == Flaw::wrong_direction) {
    access = for_put != (spec.flaw == Flaw::wrong_direction) ? io::RemoteAccess::read : io::RemoteAccess::write;
  }
  window.region =
      std::make_shared<io::Region>(device, data - margin, length, access, exact ? spec.address : std::nullopt);
  window.segment.address = window.region->segment().address + margin;
  window.segment.rkey = window.region->segment().rkey ^ (spec.flaw == Flaw::wrong_rkey ? 0x55 : 0);
  // A region cannot be shorter than one byte.
  if (spec.flaw == Flaw::revoked || (spec.flaw == Flaw::short_region && size <= 1)) window.region.reset();
  return window;
}

}  // namespace objwire::run
