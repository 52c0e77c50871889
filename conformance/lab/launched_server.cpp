#include "lab/launched_server.hpp"

#include <fmt/core.h>

#include "wire/text.hpp"

namespace objwire::run {
namespace {

constexpr std::uint64_t largest_log = 256 << 20;

}  // namespace

LaunchedServer::LaunchedServer(const Options& options, std::uint16_t port, const std::string& rdma_ip,
                               io::Environment environment, Redactor without_secrets)
    : environment_(std::move(environment)), without_secrets_(std::move(without_secrets)) {
  if (options.launch.find("{port}") == std::string::npos)
    throw io::Error("the --launch command must contain {port}, where the server is to listen on 127.0.0.1");
  const auto filled_in = [&](std::string command) {
    command = wire::replace_all(command, "{port}", std::to_string(port));
    command = wire::replace_all(command, "{rdma_ip}", rdma_ip);
    return wire::replace_all(command, "{dir}", io::shell_quote(folder_.path().string()));
  };
  command_ = filled_in(options.launch);
  setup_command_ = filled_in(options.access.setup);
  if (options.access.server_log.empty()) return;
  log_.open(options.access.server_log, std::ios::app);
  if (!log_) io::fail("cannot write " + options.access.server_log);
}

std::unique_ptr<io::Process> LaunchedServer::spawn(const std::string& command) {
  io::OutputSink sink;
  if (log_.is_open()) sink = [this](std::string_view text) { log(text); };
  return std::make_unique<io::Process>(command, environment_, false, sink);
}

void LaunchedServer::log(std::string_view text) {
  const std::lock_guard lock(log_mutex_);
  if (logged_ > largest_log) return;
  logged_ += text.size();
  log_ << without_secrets_(std::string(text));
  if (logged_ > largest_log) log_ << "\nobjwire: the log has reached 256 MiB, and the rest is left out\n";
  log_.flush();
}

void LaunchedServer::start() { process_ = spawn(command_); }

void LaunchedServer::kill() { process_->kill(); }

void LaunchedServer::set_up(io::Deadline deadline) {
  if (setup_command_.empty()) return;
  setup_ = spawn(setup_command_);
  io::poll_until(deadline, [this] { return setup_->ending().has_value(); });
  if (setup_->succeeded()) return;
  throw io::Error(fmt::format("the --setup command {}{}",
                              setup_->ending().value_or("did not end in time: raise --time-scale if it is only slow"),
                              without_secrets_(setup_->log_tail())));
}

std::optional<std::string> LaunchedServer::ending() {
  const auto how = process_->ending();
  return how ? std::optional(*how + log_tail()) : std::nullopt;
}

std::string LaunchedServer::log_tail() { return without_secrets_(process_->log_tail()); }

}  // namespace objwire::run
