// Opening and closing a queue, which is one of the protocol's for each of its rings.
#pragma once

#include "client/attempts.hpp"
#include "memory/pages.hpp"

namespace objwire {

class Queue::Impl {
 public:
  explicit Impl(client::Context& context) : context_(context) {}
  Impl(const Impl&) = delete;
  ~Impl() { close(); }

  Result<void> open(client::Job& job, std::vector<ObjectVersion> names, const QueueOptions& options, Buffer memory);
  /// After it, nothing uses the context, which may go.
  void close();
  Result<void> check() const;

  detail::Layout layout{};
  const MemoryKind* kind = nullptr;
  std::vector<ObjectState> objects;
  Duration lifetime{};
  /// Spreads the calls of CPU threads over the rings.
  std::atomic<std::uint32_t> turn = 0;

 private:
  struct Ring {
    std::unique_ptr<client::Window> window;
    std::shared_ptr<rdma::Grant> grant;
  };

  Result<void> open_ring(client::Job& job, protocol::OpenQueue& message, std::unique_ptr<client::Window>& window);
  void tell_closed(const client::Window& window, const Deadline& deadline) const;
  Result<void> store(void* to, Bytes bytes) const;
  static Result<void> clear(const Buffer& buffer);

  client::Context& context_;
  std::optional<memory::Pages> own_memory_;
  std::mutex closing_;
  std::atomic<bool> closed_ = false;
  std::vector<Ring> rings_;
};

namespace client {

/// Queue::read, for a queue in host memory.
Result<std::vector<ReadStatus>> read_all(Queue::Impl& queue, std::span<const Read> reads, const Buffer& to);

}  // namespace client
}  // namespace objwire
