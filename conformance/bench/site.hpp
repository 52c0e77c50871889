// What every measurement of a benchmark shares: the lab, the emulated NIC's controls, and the payloads.
#pragma once

#include <span>

#include "bench/report.hpp"
#include "bench/settings.hpp"
#include "lab/lab.hpp"

namespace objwire::bench {

/// Ends one measurement, and says how.
struct NotMeasured : io::Error {
  NotMeasured(Outcome how, const std::string& why) : io::Error(why), outcome(how) {}
  Outcome outcome;
};

/// Runs `measure`, and records in `row` whatever stops it.
template <class Row, class Measure>
void attempt(Row& row, const Measure& measure) {
  try {
    measure();
  } catch (const io::Error& error) {
    const auto* stop = dynamic_cast<const NotMeasured*>(&error);
    row.outcome = stop != nullptr ? stop->outcome : Outcome::failed;
    row.message = error.what();
  }
}

class Site {
 public:
  /// A payload starts at most this far into the pattern.
  static constexpr std::uint64_t spread = 16 << 20;

  /// Throws io::Error if the benchmark cannot start.
  Site(const run::Options& options, Settings chosen);

  const Settings settings;
  const std::uint32_t label;  // The label that marks this process in the emulated NIC's log.
  run::Lab lab;
  std::optional<nic::Fabric> emulator;

  /// Payloads are slices of one pattern, so that checking one costs only a comparison. No byte of it is 0xff.
  std::string_view payload(std::uint64_t offset, std::uint64_t size) const {
    return std::string_view(pattern_).substr(offset, size);
  }
  /// A key that no other measurement has.
  std::string new_key();
  /// "emulated", "verbs:mlx5_0" or "none".
  std::string fabric_name() const;
  /// "tcp", or "tcp loopback" for a server on this host.
  std::string tcp_name() const;
  /// What the emulated NIC has moved so far.
  std::optional<std::uint64_t> nic_bytes() const;
  /// The time within which a request of this size must end.
  io::Milliseconds patience(std::uint64_t size) const;

 private:
  std::string pattern_;
  std::uint64_t keys_ = 0;
};

struct WrongBytes : io::Error {
  using io::Error::Error;
};

/// Throws WrongBytes, which says where they differ.
void verify(std::string_view what, std::span<const char> seen, std::string_view expected);

}  // namespace objwire::bench
