// One queue of the suite's client. Thread-safe.
#pragma once

#include "io/ring.hpp"
#include "peers/client/client.hpp"

namespace objwire::peers {

/// ClientPolicy::make_queue can supply a subclass.
class ClientQueue {
 public:
  ClientQueue(Client& client, std::uint32_t slots) : client_(client), ring_(slots) {}
  virtual ~ClientQueue() = default;

  /// Returns which reads were delivered. Any failure first closes the queue.
  std::vector<bool> read(Call& call, const std::vector<trace::Read>& reads);
  /// Returns once the ring and the window are out of reach.
  void close();

 protected:
  // These three run with the queue's lock held.
  /// Whether the entry that last had this ticket's slot is complete.
  virtual bool is_slot_free(std::uint64_t ticket) const;
  virtual wire::Entry entry_for(const trace::Read& read, std::uint64_t ticket) const;
  /// Nothing unless `completion`, the word in this ticket's slot, completes this ticket.
  virtual std::optional<wire::ReadStatus> status_of(std::uint64_t completion, std::uint64_t ticket) const;

  /// Runs before read() reports a failure, while the server might still write to the window.
  virtual void abort_reads() { close(); }
  virtual void revoke_ring() { region_.reset(); }

  std::uint64_t slots() const { return ring_.layout.slots; }

 private:
  friend class Client;

  using Statuses = std::vector<std::optional<wire::ReadStatus>>;

  void revoke(const Call& call);
  /// Takes the results that have come, publishes the reads that have room, and says whether anything happened.
  bool advance(const std::vector<trace::Read>& reads, std::size_t& next, Statuses& statuses);

  Client& client_;
  io::Ring ring_;
  std::optional<io::Region> region_;
  Offer offer_;

  std::mutex mutex_;
  std::uint64_t tail_ = 0;
  std::map<std::uint64_t, std::optional<wire::ReadStatus>*> waiting_;  // The key is the read's ticket.
  bool closed_ = false;
};

}  // namespace objwire::peers
