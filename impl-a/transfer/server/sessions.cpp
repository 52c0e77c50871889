#include "transfer/server/sessions.hpp"

namespace objwire::server {
namespace {

using protocol::Code;
using protocol::typed_error;

constexpr std::size_t kMaxSessions = 16384;
constexpr std::size_t kMaxSessionsPerKey = 1024;

Error unknown_session() { return typed_error(Code::unknown_session, "The session is not open. Say hello again."); }

}  // namespace

bool Session::start(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  return ledger_.start(sequence);
}

void Session::spend(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  ledger_.spend(sequence);
}

bool Session::is_fenced(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  return ledger_.is_fenced(sequence);
}

void Session::finish(std::uint64_t sequence, bool failed) {
  const std::lock_guard lock(mutex_);
  ledger_.finish(sequence, failed);
  finished_.notify_all();
}

protocol::FenceOutcome Session::fence(const protocol::Fence& request) {
  std::unique_lock lock(mutex_);
  for (std::uint64_t sequence : request.sequences) ledger_.fence(sequence);
  finished_.wait_for(lock, Duration(request.wait_ms),
                     [&] { return ledger_.outcome(request.sequences) != protocol::FenceOutcome::pending; });
  return ledger_.outcome(request.sequences);
}

Result<std::uint32_t> Session::add(Link link) {
  sweep(Clock::now());
  const std::lock_guard lock(mutex_);
  if (ended_) return unknown_session();
  if (connections_.size() >= kLimits.max_connections || last_connection_ == UINT32_MAX) {
    return typed_error(Code::over_limit, "The session has too many connections.");
  }
  connections_[++last_connection_] = {std::move(link), Clock::now()};
  return last_connection_;
}

std::optional<Link> Session::find(std::uint32_t connection) {
  const std::lock_guard lock(mutex_);
  const auto found = connections_.find(connection);
  if (found == connections_.end() || found->second.link.initiator->closed()) return std::nullopt;
  found->second.used = Clock::now();
  return found->second.link;
}

void Session::disconnect(std::uint32_t connection) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = connections_.extract(connection)) entry.mapped().link.initiator->close("disconnected");
}

std::size_t Session::sweep(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  std::erase_if(connections_, [now](const auto& entry) {
    const auto& [link, used] = entry.second;
    const bool unused = link.initiator.use_count() == 1;
    return link.initiator->closed() || (unused && now > used + Duration(kLimits.connection_idle_ms));
  });
  return connections_.size();
}

void Session::end() {
  const std::lock_guard lock(mutex_);
  ended_ = true;
  for (auto& [number, connection] : std::exchange(connections_, {})) connection.link.initiator->close("session ended");
}

Result<std::string> Sessions::open(const std::string& access_key) {
  const std::lock_guard lock(mutex_);
  std::size_t count = 0;
  auto oldest = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->second.access_key != access_key) continue;
    if (count++ == 0 || entry->second.used < oldest->second.used) oldest = entry;
  }
  if (count >= kMaxSessionsPerKey) entries_.extract(oldest).mapped().session->end();
  if (entries_.size() >= kMaxSessions) return typed_error(Code::busy, "The server has too many sessions.");
  std::string name = to_hex(random_bytes(16));
  entries_[name] = {std::make_shared<Session>(), access_key, Clock::now()};
  return name;
}

Result<std::shared_ptr<Session>> Sessions::find(const std::string& name, const std::string& access_key) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.access_key != access_key) return unknown_session();
  found->second.used = Clock::now();
  return found->second.session;
}

std::size_t Sessions::sweep(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  std::size_t connections = 0;
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const auto& [session, access_key, used] = entry->second;
    const bool idle = session.use_count() == 1 && now > used + Duration(kLimits.session_idle_ms);
    if (idle) session->end();
    connections += session->sweep(now);
    entry = idle ? entries_.erase(entry) : std::next(entry);
  }
  return connections;
}

}  // namespace objwire::server
