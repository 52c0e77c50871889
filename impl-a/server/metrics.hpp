// Counters in Prometheus's text format.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "objwire/server.hpp"

namespace objwire::server {

/// Safe to use from many threads. Every label comes from a fixed set, so its size is bounded.
class Metrics {
 public:
  void count(const RequestRecord& record);
  std::string to_string(std::uint64_t loan_refusals) const;

 private:
  static constexpr std::array kBounds = {0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0};

  struct Operation {
    std::map<int, std::uint64_t> by_status;
    std::array<std::uint64_t, kBounds.size()> within{};
    std::uint64_t count = 0;
    double seconds = 0;
    std::uint64_t rdma_bytes = 0;
    std::uint64_t http_bytes = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Operation> operations_;
  std::map<std::string, std::uint64_t> declines_;
};

}  // namespace objwire::server
