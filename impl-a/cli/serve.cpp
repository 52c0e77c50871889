#include <fcntl.h>

#include <atomic>

#include "base/descriptor.hpp"
#include "base/fabric.hpp"
#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/process.hpp"
#include "profile/profile.hpp"
#include "protocol/target.hpp"

namespace objwire::cli {
namespace {

Result<void> as_setting(const std::string& bucket, const Result<void>& valid) {
  if (valid) return {};
  return fail(ErrorKind::invalid_argument, "cannot create '{}'. {}", bucket, valid.error().message);
}

}  // namespace

Result<void> serve(ServeOptions options) {
  const Profile profile = profile_from_environment();
  TRY(profile.keys());
  for (const std::string& address : options.allowed_addresses) {
    if (!Subnet::parse(address)) {
      return fail(ErrorKind::invalid_argument, "expected an address such as 10.1.0.0/16, but got '{}'", address);
    }
  }
  for (const std::string& bucket : options.buckets) {
    TRY(as_setting(bucket, protocol::check_bucket_name(bucket)));
  }
  Descriptor log;
  if (!options.access_log.empty()) {
    log = Descriptor(open(options.access_log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    if (!log) return file_error("cannot open " + options.access_log);
  }

  ServerConfig& config = options.server;
  config.region = profile.region;
  config.log = options.store.warn = [](const std::string& line) {
    std::fputs(fmt::format("objwire-a: {}\n", line).c_str(), stderr);
  };
  config.storage = TRY(open_directory(options.store));
  for (const std::string& bucket : options.buckets) {
    if (config.storage->find_bucket(bucket)) continue;
    TRY(as_setting(bucket, protocol::check_new_bucket_name(bucket)));
    TRY(config.storage->create_bucket(bucket));
  }
  config.find_account = [&](const std::string& access_key) -> std::optional<Account> {
    if (access_key != profile.credentials.access_key) return std::nullopt;
    return Account{profile.credentials, options.allowed_addresses};
  };
  std::atomic<bool> log_failing = false;
  config.observe = [&](const RequestRecord& record) {
    const auto logged = log ? write_all(log.get(), bytes_of(to_json_line(record))) : Result<void>();
    if (!log_failing.exchange(!logged) && !logged) {
      std::fputs(fmt::format("objwire-a: the access log is losing lines: {}\n", logged.error().message).c_str(),
                 stderr);
    }
    if (record.status == 500 || record.status == 507) {
      std::fputs(fmt::format("objwire-a: {} failed: {}\n", record.operation, record.error).c_str(), stderr);
    }
  };

  hold_stop_signals();
  Server server = TRY(Server::start(config));
  fmt::print("listening on {}\n{}\n", server.url(), server.rdma_status());
  std::fflush(stdout);
  while (!wait_for_stop(std::chrono::hours(1))) continue;
  server.stop();
  return {};
}

}  // namespace objwire::cli
