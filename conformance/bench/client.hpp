// The client that is timed: the benchmark's own, or one behind an adapter. Each measurement makes a new one.
#pragma once

#include <memory>

#include "bench/cpu.hpp"
#include "bench/site.hpp"

namespace objwire::bench {

/// What a client is made for.
struct Purpose {
  Path path = Path::rdma;
  unsigned streams = 1;
  std::uint64_t memory = 0;
  bool recovers = false;  // Whether it may try other paths, and HTTP, when one fails.
};

/// One whole request.
struct Call {
  Operation operation = Operation::get;
  std::string key;
  std::span<char> buffer;    // Within the client's memory, and exactly the payload's size.
  std::uint64_t offset = 0;  // Where a ranged read starts.
};

/// An adapter's client has said that a call did not complete.
struct Refusal : NotMeasured {
  using NotMeasured::NotMeasured;
};

/// Failures throw io::Error, or NotMeasured where they are not faults.
class Client {
 public:
  virtual ~Client() = default;

  /// The name that the report shows.
  virtual std::string name() const = 0;
  virtual std::string checksum() const = 0;
  /// "DC" or "RC"; empty if that is not known.
  virtual std::string transport() const = 0;

  virtual std::span<char> memory() = 0;
  /// Returns the path that carried the payload, if the client can tell. One thread at a time may use each stream.
  virtual std::optional<Path> perform(unsigned stream, const Call& call) = 0;

  /// These two make and end one registration, of part of its memory.
  virtual void register_buffer(std::span<char> buffer) = 0;
  virtual void deregister_buffer(std::span<char> buffer) = 0;

  virtual CpuMeter cpu() const = 0;
  /// Its process's label on the emulated NIC.
  virtual std::uint32_t label() const = 0;
};

std::unique_ptr<Client> own_client(Site& site, const Purpose& purpose);
std::unique_ptr<Client> adapted_client(Site& site, const Purpose& purpose);

inline std::unique_ptr<Client> make_client(Site& site, const Purpose& purpose) {
  return site.lab.options.adapter.empty() ? own_client(site, purpose) : adapted_client(site, purpose);
}

}  // namespace objwire::bench
