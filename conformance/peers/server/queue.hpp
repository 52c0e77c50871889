// The server's side of one queue: it polls the client's ring, and serves the entries that it finds there.
#pragma once

#include <atomic>
#include <cstring>

#include "peers/server/reads.hpp"

namespace objwire::peers {

/// An OpenQueue that has been admitted.
struct QueueSetup {
  Exchange& exchange;  // The queue takes over its running token.
  const Catalogue& catalogue;
  const control::RingT& ring;
  io::Milliseconds lifetime;
};

/// The value at `offset` in some bytes that were read from a ring.
template <class Value>
Value value_at(const std::string& bytes, std::uint64_t offset) {
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// ServerPolicy::make_queue can supply a subclass. One thread calls run(), and with it every protected step. Any
/// thread may call the other public functions.
class ServerQueue {
 public:
  explicit ServerQueue(const QueueSetup& setup);
  virtual ~ServerQueue() = default;

  /// Serves the queue until it ends.
  void run();
  /// Obeys a CloseQueue.
  virtual void close();
  /// Posts nothing more, not even the end code.
  void stop() { stopped_ = true; }

  const wire::Token& token() const { return catalogue_.token; }
  bool is_open() const { return !stopped_ && !finished_; }
  bool is_finished() const { return finished_; }

 protected:
  // The steps of one poll, in order.
  virtual bool has_expired() const;
  /// Whether its session has ended, or its token is fenced.
  virtual bool is_cancelled() const;
  virtual std::uint64_t read_tail();
  virtual bool is_valid_tail(std::uint64_t tail) const;
  /// Returns the ticket up to which entries are to be served. An invalid tail ends the queue.
  virtual std::uint64_t accept_tail(std::uint64_t tail);
  /// How long to pause when there is nothing to serve.
  virtual io::Milliseconds poll_interval() const;
  /// The bytes of `count` entries, from the first that is not yet served.
  virtual std::string read_entries(std::uint64_t count);
  /// Writes the data, and then the results.
  virtual void deliver(const Round& round);
  /// Returns once the WRITEs that have completed are visible in the client's memory.
  virtual void flush();
  virtual void write_end(std::uint64_t end);

  /// Runs a transfer, and returns its bytes. If it fails, the queue ends.
  trace::Content move(Transfer transfer);
  std::string read_ring(std::uint64_t offset, std::uint64_t length);
  /// Gives run() a short time to return.
  void await_finish() const;

  const wire::RingLayout& layout() const { return layout_; }
  /// Exactly the tickets below this have their results.
  std::uint64_t served() const { return served_; }
  /// The time since it last served an entry, or since it opened.
  io::Clock::duration idle_time() const { return io::Clock::now() - last_served_; }
  /// Held until the queue ends, so that a fence waits for that.
  std::unique_ptr<RunningToken>& running_token() { return running_token_; }

 private:
  void poll();
  void serve(const std::string& entries, Steering steering);
  Transfer completions_of(const Round& round,
                          const std::function<std::uint64_t(std::uint64_t, wire::ReadStatus)>& value) const;
  void write_stale_completions(const Round& round);

  Catalogue catalogue_;
  const wire::RingLayout layout_;
  const wire::Token ring_;
  const std::shared_ptr<Session> session_;
  const std::shared_ptr<Channel> channel_;
  const io::Deadline expiry_;
  std::unique_ptr<RunningToken> running_token_;
  std::uint64_t served_ = 0;
  std::uint64_t last_tail_ = 0;
  io::Deadline last_served_ = io::Clock::now();
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> finished_ = false;
};

}  // namespace objwire::peers
