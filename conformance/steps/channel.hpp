// The way by which a server reaches the runner's memory, in one form of token.
#pragma once

#include <memory>

#include "proxy/upstream.hpp"
#include "vector/token.hpp"
#include "vector/window.hpp"

namespace objwire::run {

/// What a step asks of a token, and of the way to its window.
struct TokenOptions {
  vector::WindowSpec window;
  vector::TokenSpec token;
  bool for_put = false;
  std::uint32_t address_seed = 0;       // For the address of a window that is unreachable.
  bool dedicated_connection = false;    // It shares no RC connection with other steps.
  std::optional<std::string> instance;  // In place of the session's. An empty one leaves the header out.
};

/// Thread-safe.
class Channel {
 public:
  virtual ~Channel() = default;

  /// Adds a token for the segments to the request, with whatever else this form needs. Returns the queue pair that the
  /// server's operations will arrive at.
  virtual std::uint32_t offer(trace::Request& request, const std::vector<trace::Segment>& segments,
                              const TokenOptions& options) = 0;
};

std::unique_ptr<Channel> open_text_channel(Lab& lab, const vector::WindowSpec& window);

/// The DC target that a window asks for. With no fabric it names no queue pair, at the runner's own address.
struct DcEnd {
  DcEnd(Lab& lab, const vector::WindowSpec& window);

  std::optional<io::DcTarget> target;
  wire::QueuePairAddress address;
};

/// The address as the window wants it to be named. `seed` tells apart the addresses that no port has.
wire::QueuePairAddress as_named(wire::QueuePairAddress address, const vector::WindowSpec& window, std::uint32_t seed);
io::Family family_for(const io::Device& device, const vector::WindowSpec& window);
io::RemoteAccess access_for(const vector::WindowSpec& window);
/// A token's text, with the edits that apply to either encoding.
std::string reworded(const std::string& text, const vector::TokenEdit& edit);

}  // namespace objwire::run
