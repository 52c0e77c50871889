// The handle that registerBuffer and getRDMABufferFromSgList return.
#pragma once

#include <span>
#include <vector>

#include "common/device.hpp"
#include "cuobjserver.h"

struct rdma_buffer {
 public:
  /// Registers each piece, for local access only.
  rdma_buffer(std::shared_ptr<objwire::cuobject::Device> device, std::span<const cuObjScatterGatherEntry_t> pieces);
  /// A view, which borrows the registration of `base`.
  rdma_buffer(const rdma_buffer& base, std::span<const cuObjScatterGatherEntryWithOffset_t> pieces);

  bool is_view() const { return registrations_.empty(); }
  std::size_t piece_count() const { return pieces_.size(); }
  std::uint64_t size() const { return size_; }

  /// The list for `length` bytes, from `offset` in the first piece. The caller has checked that they fit.
  std::vector<ibv_sge> scatter_list(std::uint64_t offset, std::uint32_t length) const;

 private:
  struct Piece {
    std::uint64_t address;
    std::uint64_t size;
    std::uint32_t lkey;
  };

  std::shared_ptr<objwire::cuobject::Device> device_;  // A buffer may be deregistered after its session has closed.
  std::vector<objwire::cuobject::Owned<ibv_mr>> registrations_;
  std::vector<Piece> pieces_;
  std::uint64_t size_ = 0;
};
