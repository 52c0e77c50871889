#include "server/buffer.hpp"

#include <algorithm>

#include "common/failure.hpp"

using objwire::cuobject::require;

rdma_buffer::rdma_buffer(std::shared_ptr<objwire::cuobject::Device> device,
                         std::span<const cuObjScatterGatherEntry_t> pieces)
    : device_(std::move(device)) {
  require(!pieces.empty() && pieces.size() <= 10, "a buffer has 1 to 10 pieces");
  for (const cuObjScatterGatherEntry_t& piece : pieces) {
    registrations_.push_back(device_->register_memory(piece.addr, piece.size, IBV_ACCESS_LOCAL_WRITE));
    pieces_.push_back({reinterpret_cast<std::uintptr_t>(piece.addr), piece.size, registrations_.back()->lkey});
    size_ += piece.size;
  }
}

rdma_buffer::rdma_buffer(const rdma_buffer& base, std::span<const cuObjScatterGatherEntryWithOffset_t> pieces) {
  require(!base.is_view() && base.piece_count() == 1, "the base is not a registered buffer of one piece");
  require(!pieces.empty(), "the list of pieces is empty");
  const Piece& whole = base.pieces_.front();
  for (const cuObjScatterGatherEntryWithOffset_t& piece : pieces) {
    require(piece.size <= whole.size - size_, "the pieces add up to more than the base");
    pieces_.push_back({whole.address + piece.offset, piece.size, whole.lkey});
    size_ += piece.size;
  }
}

std::vector<ibv_sge> rdma_buffer::scatter_list(std::uint64_t offset, std::uint32_t length) const {
  std::vector<ibv_sge> list;
  for (const Piece& piece : pieces_) {
    const auto taken = static_cast<std::uint32_t>(std::min<std::uint64_t>(piece.size - offset, length));
    if (taken > 0) list.push_back({piece.address + offset, taken, piece.lkey});
    length -= taken;
    offset = 0;
  }
  return list;
}
