#include "peers/server/sessions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "peers/random.hpp"

namespace objwire::peers {
namespace {

using control::FenceOutcome;

constexpr std::size_t max_sessions = 1024;

std::string fresh_name() { return fmt::format("{:016x}{:016x}", random_number(), random_number()); }

}  // namespace

bool Session::spend(std::uint64_t sequence) {
  if (sequence < floor_ || !spent_.insert(sequence).second) return false;
  if (sequence - floor_ >= replay_window) floor_ = sequence - replay_window + 1;
  for (auto* numbers : {&spent_, &failed_}) numbers->erase(numbers->begin(), numbers->lower_bound(floor_));
  return true;
}

bool Session::start(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  return spend(sequence) && running_.emplace(sequence, false).second;
}

void Session::finish(std::uint64_t sequence, bool failed) {
  const std::lock_guard lock(mutex_);
  running_.erase(sequence);
  if (failed) failed_.insert(sequence);
  finished_.notify_all();
}

void Session::mark_spent(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  spend(sequence);
}

bool Session::is_fenced(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  return running_.at(sequence);
}

FenceOutcome Session::state_of(const std::vector<std::uint64_t>& sequences) const {
  const auto any = [&](const auto& test) { return std::ranges::any_of(sequences, test); };
  if (any([&](std::uint64_t number) { return failed_.contains(number); })) return FenceOutcome::failed;
  if (any([&](std::uint64_t number) { return running_.contains(number); })) return FenceOutcome::pending;
  return any([&](std::uint64_t number) { return number < floor_; }) ? FenceOutcome::unknown : FenceOutcome::clean;
}

FenceOutcome Session::fence(const std::vector<std::uint64_t>& sequences, io::Deadline deadline) {
  std::unique_lock lock(mutex_);
  for (const std::uint64_t sequence : sequences) {
    spend(sequence);
    if (running_.contains(sequence)) running_[sequence] = true;
  }
  io::wait_until(finished_, lock, deadline, [&] { return state_of(sequences) != FenceOutcome::pending; });
  return state_of(sequences);
}

std::uint32_t Session::add_connection(std::shared_ptr<Channel> channel) {
  const std::lock_guard lock(mutex_);
  std::erase_if(connections_, [](const auto& entry) { return entry.second->closed.load(); });
  if (connections_.size() >= max_connections) return 0;
  return connections_.emplace(++last_connection_, std::move(channel)).first->first;
}

std::shared_ptr<Channel> Session::connection(std::uint32_t number) {
  const std::lock_guard lock(mutex_);
  const auto found = connections_.find(number);
  return found == connections_.end() || found->second->closed ? nullptr : found->second;
}

void Session::end() {
  ended = true;
  const std::lock_guard lock(mutex_);
  for (const auto& entry : std::exchange(connections_, {})) entry.second->closed = true;
}

std::string Sessions::instance() {
  const std::lock_guard lock(mutex_);
  return instance_;
}

std::shared_ptr<Session> Sessions::open(const std::string& access_key) {
  const std::lock_guard lock(mutex_);
  if (open_.size() == max_sessions) {
    open_.back()->end();
    open_.pop_back();
  }
  return open_.emplace_front(std::make_shared<Session>(fresh_name(), access_key));
}

std::shared_ptr<Session> Sessions::find(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(open_, name, &Session::name);
  if (found == open_.end()) return nullptr;
  std::rotate(open_.begin(), found, std::next(found));
  return open_.front();
}

void Sessions::restart() {
  const std::lock_guard lock(mutex_);
  instance_ = fresh_name();
  for (const auto& session : std::exchange(open_, {})) session->end();
}

}  // namespace objwire::peers
