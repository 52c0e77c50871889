// Per-request and standing registrations: spec/memory.md. Thread-safe.
#pragma once

#include <list>

#include "io/verbs.hpp"
#include "peers/client/call.hpp"

namespace objwire::peers {

/// An address for a new registration of this memory. INV-3: none is given twice, so a reused rkey revives no token.
std::uint64_t fresh_iova(std::span<const char> memory);

/// What is registered for one request.
struct Grant {
  std::span<char> memory;
  io::RemoteAccess access = io::RemoteAccess::none;
  /// Gives the address by which the server will know the memory.
  std::uint64_t (*choose_iova)(std::span<const char> memory) = fresh_iova;
};

/// A registration that any of its users can revoke for all: it is then empty.
using SharedRegion = std::shared_ptr<std::optional<io::Region>>;

struct StandingRegistration {
  std::span<char> memory;
  std::map<const io::Device*, SharedRegion> regions;
};

struct Window {
  trace::Segment segment;
  SharedRegion region;
  std::shared_ptr<StandingRegistration> standing;  // Null for a per-request registration.
};

class Memory {
 public:
  explicit Memory(const ClientPolicy& policy) : policy_(policy) {}

  /// These two throw io::Error if the device refuses.
  void add_standing(std::span<char> memory, const std::shared_ptr<io::Device>& device);
  Window open(const Call& call, std::span<char> memory, const std::shared_ptr<io::Device>& device);
  /// Throws a Failure if there is none, or while a transfer uses it.
  void end_standing(std::span<char> memory);

  void revoke(const Window& window);
  /// Keeps a per-request registration for as long as the client lives.
  void keep(const Window& window);
  bool is_revoked(const Window& window);

 private:
  const ClientPolicy& policy_;
  std::mutex mutex_;
  std::list<std::shared_ptr<StandingRegistration>> standing_;
  std::vector<SharedRegion> kept_;
};

}  // namespace objwire::peers
