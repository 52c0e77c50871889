#include "watch/exchange_queue.hpp"

#include <algorithm>

#include "bindings/dialects.hpp"
#include "model/sessions.hpp"
#include "proxy/proxy_control.hpp"
#include "wire/sigv4.hpp"

namespace objwire::watch {

struct ExchangeQueue::Entry : ObservedExchange {
  std::list<Entry>::iterator place;
  std::vector<Index::iterator> filed;
  std::vector<Key> refers_to;
  std::uint32_t queue_pair = 0;  // The client's queue pair, if the request is a Connect.
  std::size_t weight = 0;
};

namespace {

using trace::Signing;

constexpr std::size_t most_remembered = 4096;
constexpr std::size_t most_weight = 32 << 20;
constexpr std::size_t most_context = 4;  // The limit applies to each key.

// The judge reads path-style requests. With a named host, one word of path may be a key, and the judge needs no bucket.
trace::Request as_path_style(trace::Request request) {
  const std::string host = request.headers.get("host").value_or("");
  const std::string name = host.substr(0, host.rfind(':'));
  const wire::S3Request s3 = wire::classify(request);
  const bool named = name.find('.') != std::string::npos && !name.starts_with('[') && !wire::parse_gid(name);
  if (named && !s3.bucket.empty() && s3.key.empty()) request.target.insert(0, "/-");
  return request;
}

Signing signing_of(const trace::Request& request, const wire::Binding& binding) {
  if (wire::parse_authorization(request))
    return binding.leaves_token_unsigned(request) ? Signing::token_unsigned : Signing::valid;
  const bool otherwise = request.headers.has("authorization") || request.target.find("Signature=") != std::string::npos;
  return otherwise ? Signing::superseded : Signing::anonymous;
}

// Only the length of a payload matters, and it takes no memory.
std::size_t lighten(trace::Content& body, const trace::Headers& headers, bool is_payload) {
  if (is_payload) body = trace::Content::payload(0, body.size());
  std::size_t weight = is_payload ? 0 : std::min<std::uint64_t>(body.size(), io::HttpTap::kept);
  for (const auto& field : headers.fields) weight += sizeof field + field.first.size() + field.second.size();
  return weight;
}

}  // namespace

ExchangeQueue::ExchangeQueue(std::shared_ptr<const wire::Binding> binding, std::unique_ptr<AccessLog> log, Tally& tally)
    : binding_(std::move(binding)), log_(std::move(log)), tally_(tally) {
  stamp();
}

ExchangeQueue::~ExchangeQueue() = default;

trace::Stamp ExchangeQueue::stamp() { return log_ ? log_->stamp() : ++clock_; }

ExchangeQueue::Entry* ExchangeQueue::asked(const trace::Request& head) {
  trace::Exchange exchange{.request = as_path_style(binding_->read_request(head)),
                           .signing = signing_of(head, *binding_)};
  const judge::View view(exchange);
  const auto dialect = wire::foreign_dialect(exchange.request);
  tally_.count_request();
  if (dialect) tally_.remark("dialect", "Some requests were not judged, because " + *dialect + ".");
  if (dialect || !(view.has_token() || wire::has_guard(head) || exchange.request.target == wire::control_path))
    return nullptr;

  const std::lock_guard lock(mutex_);
  exchange.sent = stamp();
  Entry& entry = running_.emplace_back();
  entry.place = std::prev(running_.end());
  entry.exchange = exchange;
  if (view.s3.is_transfer()) entry.writes = view.s3.is_get();
  // S3 ignores a parameter that it does not know, so this may be a transfer after all.
  entry.judgeable = view.s3.operation != wire::Operation::other;
  const auto& token = view.token.token;
  if (!token) return &entry;

  entry.exchange.window = {.segments = token->segments, .target = token->dc ? token->dc->number : 0};
  if (view.token.is_ow1()) {
    file(entry, {Kind::sequence, token->session, token->sequence});
    const Key connection{Kind::connection, token->session, token->connection};
    const auto connect = index_.lower_bound(connection);
    const bool connected = !token->dc && connect != index_.end() && connect->first == connection;
    if (connected) {
      entry.exchange.window->target = connect->second->queue_pair;
      entry.refers_to.push_back(connection);
    }
    if (connected || token->dc) entry.refers_to.emplace_back(Kind::session, token->session, 0);
  }
  if (log_) log_->open(entry);
  return &entry;
}

void ExchangeQueue::sent(const trace::Request& request) {
  const auto token = log_ && request.target == wire::control_path ? run::token_in(request) : std::nullopt;
  if (!token) return;
  const auto ring = run::ring_in(request);
  const std::lock_guard lock(mutex_);
  stamp();
  for (const trace::Segment& segment : token->segments) log_->exempt(segment.rkey);
  if (ring) log_->exempt(ring->place.rkey);
}

void ExchangeQueue::answered(Entry* entry) {
  if (entry == nullptr) return;
  const std::lock_guard lock(mutex_);
  entry->exchange.answered = stamp();
  if (log_ && entry->exchange.window) log_->close(*entry);
}

void ExchangeQueue::ended(Entry* entry, io::Tapped tapped) {
  if (entry == nullptr) return;
  const std::lock_guard lock(mutex_);
  trace::Exchange& exchange = entry->exchange;
  const bool is_control = exchange.request.target == wire::control_path;
  exchange.request.body = tapped.request.body;
  if (tapped.response) exchange.response = binding_->read_response(std::move(*tapped.response));
  if (is_control && !tapped.request_is_whole) entry->judgeable = false;
  if (is_control && !tapped.response_is_whole) exchange.response.reset();
  // A body that was cut short before its first byte was still a body.
  if (auto& response = exchange.response;
      response && !tapped.response_is_whole && response->body.empty() && !wire::has_success_reply(*response)) {
    response->body = trace::Content::payload(0, 1);
  }
  entry->ended = io::Clock::now();
  if (is_control && entry->judgeable) file_control(*entry);

  entry->weight = exchange.request.target.size() + entry->filed.size() * 256 +
                  lighten(exchange.request.body, exchange.request.headers, !is_control);
  if (auto& response = exchange.response)
    entry->weight += lighten(response->body, response->headers, !is_control && response->ok());
  weight_ += entry->weight;
  ended_.splice(ended_.end(), running_, entry->place);
  settle(entry);
}

void ExchangeQueue::file(Entry& entry, Key key) {
  entry.refers_to.push_back(key);
  entry.filed.push_back(index_.emplace(std::move(key), &entry));
}

void ExchangeQueue::file_control(Entry& entry) {
  const judge::View view(entry.exchange);
  const judge::Control control(view);
  const std::string session = control.session();
  if (!session.empty()) entry.refers_to.emplace_back(Kind::session, session, 0);
  if (const control::WelcomeT* welcome = control.welcome()) {
    file(entry, {Kind::session, welcome->session, 0});
    for (const char* feature : wire::known_features) {
      if (wire::offers_feature(*welcome, feature)) tally_.note_feature(feature);
    }
  }
  const auto* connect = control.request.body.AsConnect();
  if (const auto* connected = control.answer.body.AsConnected(); connect != nullptr && connected != nullptr) {
    file(entry, {Kind::connection, session, connected->connection});
    entry.queue_pair = connect->queue_pair->qpn;
  }
  const auto* fence = control.request.body.AsFence();
  if (fence == nullptr || !control.is_clean()) return;
  for (const std::uint64_t sequence : fence->sequences) {
    const Key key{Kind::sequence, session, sequence};
    const auto named = index_.lower_bound(key);
    entry.filed.push_back(index_.emplace(key, &entry));
    if (named != index_.end() && named->first == key && named->second->exchange.window) judge(*named->second);
  }
}

std::vector<ExchangeQueue::Entry*> ExchangeQueue::context_of(const Entry& entry) {
  std::vector<Entry*> context;
  for (const Key& key : entry.refers_to) {
    auto [next, end] = index_.equal_range(key);
    // Without its Connect, the judge would take the connection for a closed one.
    if (next == end && std::get<Kind>(key) == Kind::connection) break;
    for (std::size_t count = 0; next != end && count < most_context; ++next, ++count) {
      Entry* other = next->second;
      if (other == &entry || std::ranges::count(context, other) > 0) continue;
      context.push_back(other);
      if (other->ended && std::get<Kind>(key) != Kind::sequence) ended_.splice(ended_.end(), ended_, other->place);
    }
  }
  return context;
}

void ExchangeQueue::judge(Entry& entry) {
  if (!entry.ended || !entry.judgeable) return;
  trace::Trace trace{.has_access_log = entry.has_access_log(), .served = {entry.exchange}, .accesses = entry.accesses};
  for (const Entry* other : context_of(entry)) trace.served.emplace_back(other->exchange).window.reset();
  std::ranges::sort(trace.served, {}, &trace::Exchange::sent);
  const auto subject = std::ranges::find(trace.served, entry.exchange.sent, &trace::Exchange::sent);
  tally_.judge(entry, trace, subject - trace.served.begin());
}

void ExchangeQueue::settle(Entry* newest) {
  std::set<ObservedExchange*> changed = log_ ? log_->take_changed() : std::set<ObservedExchange*>();
  if (newest != nullptr) changed.insert(newest);
  for (ObservedExchange* observed : changed) judge(static_cast<Entry&>(*observed));
  while (!ended_.empty() && (ended_.size() > most_remembered || weight_ > most_weight || (log_ && log_->is_crowded())))
    forget(ended_.front());
}

void ExchangeQueue::forget(Entry& entry) {
  tally_.retire(entry);
  if (log_ && entry.exchange.window) log_->forget(entry);
  for (const Index::iterator filed : entry.filed) index_.erase(filed);
  weight_ -= entry.weight;
  ended_.erase(entry.place);
}

void ExchangeQueue::tick() {
  const std::lock_guard lock(mutex_);
  stamp();
  settle(nullptr);
}

void ExchangeQueue::finish() {
  tick();
  const std::lock_guard lock(mutex_);
  while (!ended_.empty()) forget(ended_.front());
}

}  // namespace objwire::watch
