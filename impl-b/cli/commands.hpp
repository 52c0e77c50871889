// The commands of objwire-b. Each throws if it fails.
#pragma once

#include <chrono>
#include <string>

#include "base/subnet.hpp"
#include "protocol/sigv4.hpp"
#include "verbs/device.hpp"

namespace b {

struct Arguments {
  verbs::Settings rdma;
  double timeout_seconds = 30;
  std::optional<int> max_attempts;
  std::string ca_file;
  std::string profile;

  std::string listen = "127.0.0.1:9000";
  std::string upstream;
  uint64_t memory_limit = uint64_t{8} << 30;
  std::string tls_cert;
  std::string tls_key;
  std::vector<Subnet> allowed;
  std::optional<double> upload_expiry_seconds;
  std::string access_log;
  std::string error_log = "-";

  std::string endpoint;
  std::string object;
  std::string file;
  bool no_fallback = false;
  bool no_verify = false;

  std::chrono::milliseconds timeout() const {
    return std::chrono::milliseconds(static_cast<int64_t>(timeout_seconds * 1000));
  }
};

void run_serve(const Arguments& arguments);
void run_get(const Arguments& arguments);
void run_put(const Arguments& arguments);
void run_adapter(const Arguments& arguments);

/// From `profile` in ~/.aws. If that is empty, from the AWS_* variables, or else from the usual profile. Throws if
/// there are none.
Credentials load_credentials(const std::string& profile);

}  // namespace b
