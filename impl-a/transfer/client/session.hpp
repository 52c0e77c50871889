// The client's side of a session: RC connections and fences.
#pragma once

#include <functional>
#include <map>

#include "protocol/offer.hpp"
#include "transfer/client/paths.hpp"
#include "transfer/client/turn.hpp"

namespace objwire::client {

struct Connection {
  std::shared_ptr<rdma::Target> target;
  std::uint32_t number = 0;
  std::atomic<bool> worked = false;
  std::atomic<bool> lost = false;
};

/// Sends a control request to that instance of the server, once. `work` is the bytes that the server may have to move.
using ControlChannel = std::function<Result<protocol::Control>(
    const protocol::Control& message, const std::string& instance, const Credentials& credentials,
    const Deadline& deadline, std::uint64_t work)>;

/// Safe to use from many threads.
class Session {
 public:
  Session(ControlChannel channel, protocol::Welcome answer, const Extensions& wanted)
      : welcome(std::move(answer)), offer(protocol::offer_in(welcome, wanted)), channel_(std::move(channel)) {}

  const protocol::Welcome welcome;
  const protocol::Offer offer;
  /// Set when the server turns out not to know it.
  std::atomic<bool> ended = false;

  std::uint64_t next_sequence() { return ++sequence_; }
  /// The path's connection, which it opens if there is none or that one is lost.
  Result<std::shared_ptr<Connection>> connection(const Path& path, bool for_queue, const Credentials& credentials,
                                                 const Deadline& deadline);
  /// Whether the server vouches, within a second, that the token is dead (FEN-7).
  bool fence(std::uint64_t sequence, const Credentials& credentials);
  /// Tells the server, within a second, that the connections are no longer needed (RC-8).
  void disconnect_all(const Credentials& credentials);
  /// One attempt. An Error comes back as its typed error.
  template <typename Answer>
  Result<Answer> ask(const protocol::Control& message, const Credentials& credentials, const Deadline& deadline,
                     std::uint64_t work = 0) {
    protocol::Control answer = TRY(send(message, credentials, deadline, work));
    if (auto* expected = std::get_if<Answer>(&answer)) return std::move(*expected);
    return fail(ErrorKind::protocol, "the server gave the answer to another control request");
  }

 private:
  Result<protocol::Control> send(const protocol::Control& message, const Credentials& credentials,
                                 const Deadline& deadline, std::uint64_t work);

  const ControlChannel channel_;
  std::atomic<std::uint64_t> sequence_ = 0;
  Turn connecting_;
  std::mutex mutex_;
  std::map<std::pair<const Path*, bool>, std::shared_ptr<Connection>> connections_;
};

}  // namespace objwire::client
