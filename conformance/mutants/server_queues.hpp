// Queues that each override one step of the correct one. The table in server_reads.cpp says what each one breaks.
#pragma once

#include "mutants/tables.hpp"
#include "peers/server/queue.hpp"

namespace objwire::mutants {

using peers::ServerQueue;

template <class Subclass>
void use_server_queue(ServerPolicy& policy) {
  policy.make_queue = [](const peers::QueueSetup& setup) { return std::make_shared<Subclass>(setup); };
}

class ReadsEntriesWithTail : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  std::uint64_t read_tail() override {
    snapshot_ = read_ring(0, layout().completion(0));
    return peers::value_at<std::uint64_t>(snapshot_, wire::RingLayout::tail);
  }
  std::string read_entries(std::uint64_t count) override {
    return snapshot_.substr(layout().entry(served()), count * wire::RingLayout::entry_size);
  }

 private:
  std::string snapshot_;
};

class RunsAheadOfTail : public ReadsEntriesWithTail {
 public:
  using ReadsEntriesWithTail::ReadsEntriesWithTail;

 protected:
  std::uint64_t read_tail() override {
    ReadsEntriesWithTail::read_tail();
    const auto next = peers::value_at<wire::Entry>(read_entries(1), 0);
    const bool looks_ready = next.ticket == served() && next.read.length > 0;
    return looks_ready ? served() + 1 : served();
  }
};

class CompletesFirst : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  void deliver(const peers::Round& round) override {
    move(round.completions);
    if (!round.data.pieces.empty()) flush();
    move(round.data);
  }
};

class SkipsFlush : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  void flush() override {}
};

class FlushesFirst : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  void deliver(const peers::Round& round) override {
    flush();
    move(round.data);
    move(round.completions);
  }
};

class RefusesFullRing : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  bool is_valid_tail(std::uint64_t tail) const override {
    return ServerQueue::is_valid_tail(tail) && tail - served() < layout().slots;
  }
};

class NeverWakes : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  std::uint64_t accept_tail(std::uint64_t tail) override {
    const std::uint64_t accepted = ServerQueue::accept_tail(tail);
    const bool asleep = served() > 0 && idle_time() > io::Milliseconds(240);
    return asleep ? served() : accepted;
  }
};

class TrustsTail : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  std::uint64_t accept_tail(std::uint64_t tail) override {
    return ServerQueue::accept_tail(is_valid_tail(tail) ? tail : served() + layout().slots);
  }
};

class ForgivesTail : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  std::uint64_t accept_tail(std::uint64_t tail) override {
    if (is_valid_tail(tail)) return ServerQueue::accept_tail(tail);
    write_end(wire::end_bad_tail);
    return served();
  }
};

class ServesAfterClose : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

  void close() override {}
};

class NeverExpires : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  bool has_expired() const override { return false; }
};

class NeverWritesEnd : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  void write_end(std::uint64_t) override {}
};

class NeverRests : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  io::Milliseconds poll_interval() const override { return io::Milliseconds(1); }
};

/// Hands its token back to the request, which makes it quiescent when it answers. It runs under a token that no fence
/// can name.
class SettlesAtOnce : public ServerQueue {
 public:
  explicit SettlesAtOnce(const peers::QueueSetup& setup) : ServerQueue(setup) {
    const auto unlisted = std::make_shared<peers::Session>("", "");
    unlisted->start(1);
    setup.exchange.running_token = std::exchange(running_token(), std::make_unique<peers::RunningToken>(unlisted, 1));
  }
};

/// Legal: its barrier READ reads the last byte of the entries.
class FlushesByEntry : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

 protected:
  void flush() override { read_ring(layout().completion(0) - 1, 1); }
};

/// Legal: it writes the end code before it answers a CloseQueue.
class EndsOnClose : public ServerQueue {
 public:
  using ServerQueue::ServerQueue;

  void close() override {
    closing_ = true;
    await_finish();
    stop();
  }

 protected:
  bool is_cancelled() const override { return closing_ || ServerQueue::is_cancelled(); }

 private:
  std::atomic<bool> closing_ = false;
};

}  // namespace objwire::mutants
