#include "watch/access_log.hpp"

#include <algorithm>
#include <tuple>

#include "io/nic.hpp"

namespace objwire::watch {
namespace {

constexpr std::size_t most_accesses = 1 << 17;
constexpr std::size_t most_registrations = 1 << 16;
// For how long a server is thought to work on a request whose connection has ended.
constexpr io::Milliseconds afterlife{60'000};

template <class Index>
void remove(Index& index, ObservedExchange& observed) {
  for (const trace::Segment& segment : observed.exchange.window->segments) {
    const auto found = index.find(segment.rkey);
    if (found != index.end() && found->second.erase(&observed) > 0 && found->second.empty()) index.erase(found);
  }
}

template <class Index>
std::vector<ObservedExchange*> under(const Index& index, std::uint32_t rkey) {
  const auto found = index.find(rkey);
  return found == index.end() ? std::vector<ObservedExchange*>()
                              : std::vector(found->second.begin(), found->second.end());
}

}  // namespace

trace::Stamp AccessLog::stamp() {
  const trace::Stamp now = fabric_.stamp();
  const nic::Fabric::Batch batch = fabric_.read(cursor_, io::Milliseconds(0));
  if (batch.lost > 0) {
    for (const auto& entry : open_) std::ranges::for_each(entry.second, [&](ObservedExchange* one) { obscure(*one); });
  }
  for (const nic::Event& event : batch.events) take(event);
  return now;
}

void AccessLog::take(const nic::Event& event) {
  if (event.kind == nic::EventKind::registered) {
    if (registered_.size() >= most_registrations) registered_.erase(registered_.begin());
    registered_[event.rkey] = {event.address, event.length, event.rkey};
  }
  if (event.kind == nic::EventKind::revoked) registered_.erase(event.rkey);
  if (event.operation == 0 || event.opcode == nic::Opcode::send || event.length == 0) return;

  if (event.kind == nic::EventKind::posted) {
    trace::Access access;
    io::note_event(access, event);
    ObservedExchange* owner = owner_of(access);
    if (owner != nullptr && places_.size() >= most_accesses) obscure(*owner);
    if (owner == nullptr || owner->obscured) return;
    // We may not have seen the Connect that names it.
    if (std::uint32_t& target = owner->exchange.window->target; target == 0) target = access.target;
    places_[event.operation] = {owner, owner->accesses.size()};
    operations_[owner].push_back(event.operation);
    owner->accesses.push_back(std::move(access));
    changed_.insert(owner);
  } else if (const auto found = places_.find(event.operation); found != places_.end()) {
    const auto [owner, place] = found->second;
    io::note_event(owner->accesses[place], event);
    changed_.insert(owner);
  }
}

// Of the requests that could have caused an access, the one that makes it most innocent.
ObservedExchange* AccessLog::owner_of(const trace::Access& access) {
  std::vector<ObservedExchange*> candidates = under(open_, access.remote.rkey);
  std::vector<ObservedExchange*> fitting = candidates;
  const bool unsure = io::Clock::now() < unsure_until_;
  std::erase_if(fitting, [&](const ObservedExchange* one) {
    const bool right_way = one->writes == access.write || !one->judgeable;
    return !unsure && !(right_way && one->exchange.window->offset_of(access.remote));
  });
  if (unsure || fitting.size() > 1) {
    for (ObservedExchange* one : fitting) obscure(*one);
    return nullptr;
  }
  if (!fitting.empty()) {
    fitting.front()->on_fabric = true;
    return fitting.front();
  }
  if (exempt_.size() >= most_registrations || exempt_.contains(access.remote.rkey)) return nullptr;
  std::ranges::copy(under(closed_, access.remote.rkey), std::back_inserter(candidates));
  std::erase_if(candidates, [](const ObservedExchange* one) { return !one->on_fabric; });
  const auto score = [&](const ObservedExchange* one) {
    const trace::Exchange& exchange = one->exchange;
    return std::tuple(exchange.window->offset_of({access.remote.address, 1, access.remote.rkey}).has_value(),
                      exchange.answered, exchange.sent);
  };
  return candidates.empty() ? nullptr : std::ranges::max(candidates, {}, score);
}

void AccessLog::open(ObservedExchange& observed) {
  for (const trace::Segment& segment : observed.exchange.window->segments) {
    open_[segment.rkey].insert(&observed);
    const auto found = registered_.find(segment.rkey);
    if (found != registered_.end() && segment.address - found->second.address < found->second.length)
      observed.on_fabric = true;
  }
}

void AccessLog::close(ObservedExchange& observed) {
  remove(open_, observed);
  for (const trace::Segment& segment : observed.exchange.window->segments) closed_[segment.rkey].insert(&observed);
}

void AccessLog::forget(ObservedExchange& observed) {
  if (observed.exchange.answered == trace::never) unsure_until_ = std::max(unsure_until_, *observed.ended + afterlife);
  remove(open_, observed);
  remove(closed_, observed);
  drop_accesses(observed);
  changed_.erase(&observed);
}

// Once there are too many, all keys count.
void AccessLog::exempt(std::uint32_t rkey) {
  if (exempt_.size() < most_registrations) exempt_.insert(rkey);
}

bool AccessLog::is_crowded() const { return places_.size() > most_accesses / 2; }

void AccessLog::obscure(ObservedExchange& observed) {
  observed.obscured = true;
  drop_accesses(observed);
}

void AccessLog::drop_accesses(ObservedExchange& observed) {
  for (const std::uint64_t operation : operations_[&observed]) places_.erase(operation);
  operations_.erase(&observed);
  observed.accesses = std::vector<trace::Access>();
}

}  // namespace objwire::watch
