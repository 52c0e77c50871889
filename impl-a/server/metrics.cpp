#include "server/metrics.hpp"

#include <fmt/core.h>

namespace objwire::server {

void Metrics::count(const RequestRecord& record) {
  const double seconds = std::chrono::duration<double>(record.duration).count();
  const std::lock_guard lock(mutex_);
  Operation& operation = operations_[record.operation];
  ++operation.by_status[record.status];
  ++operation.count;
  operation.seconds += seconds;
  for (std::size_t i = 0; i < kBounds.size(); ++i) operation.within[i] += seconds <= kBounds[i];
  operation.rdma_bytes += record.rdma_bytes;
  operation.http_bytes += record.http_bytes;
  if (!record.decline.empty()) ++declines_[record.decline];
}

std::string Metrics::to_string(std::uint64_t loan_refusals) const {
  std::string requests = "# TYPE objwire_requests_total counter\n";
  std::string bytes = "# TYPE objwire_payload_bytes_total counter\n";
  std::string latency = "# TYPE objwire_request_seconds histogram\n";
  std::string declines = "# TYPE objwire_declines_total counter\n";
  const std::lock_guard lock(mutex_);
  for (const auto& [name, operation] : operations_) {
    const std::string label = fmt::format("operation=\"{}\"", name);
    for (const auto& [status, count] : operation.by_status) {
      requests += fmt::format("objwire_requests_total{{{},status=\"{}\"}} {}\n", label, status, count);
    }
    for (const auto& [path, count] : {std::pair("rdma", operation.rdma_bytes), {"http", operation.http_bytes}}) {
      if (count > 0) bytes += fmt::format("objwire_payload_bytes_total{{{},path=\"{}\"}} {}\n", label, path, count);
    }
    for (std::size_t i = 0; i < kBounds.size(); ++i) {
      latency +=
          fmt::format("objwire_request_seconds_bucket{{{},le=\"{}\"}} {}\n", label, kBounds[i], operation.within[i]);
    }
    latency += fmt::format("objwire_request_seconds_bucket{{{},le=\"+Inf\"}} {}\n", label, operation.count);
    latency += fmt::format("objwire_request_seconds_sum{{{}}} {}\n", label, operation.seconds);
    latency += fmt::format("objwire_request_seconds_count{{{}}} {}\n", label, operation.count);
  }
  for (const auto& [reason, count] : declines_) {
    declines += fmt::format("objwire_declines_total{{reason=\"{}\"}} {}\n", reason, count);
  }
  const std::string refusals =
      fmt::format("# TYPE objwire_loan_refusals_total counter\nobjwire_loan_refusals_total {}\n", loan_refusals);
  return requests + bytes + latency + declines + refusals;
}

}  // namespace objwire::server
