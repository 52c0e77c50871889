#include "steps/server_case.hpp"

#include <algorithm>

#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/control.hpp"
#include "model/facts.hpp"
#include "wire/digest.hpp"

namespace objwire::run {
namespace {

using trace::Content;
using vector::NicFault;
using vector::Step;
using Flaw = vector::WindowSpec::Flaw;
using Verb = Step::Verb;

constexpr std::uint64_t largest_twin = 64 << 20;

void add_checksum(trace::Request& request, const Step& step, const Content& payload) {
  if (step.checksum.empty()) return;
  Content summed = payload;
  if (step.wrong_checksum) summed.append(Content("x"));
  request.headers.set(wire::find_checksum(step.checksum)->header, wire::checksum(step.checksum, summed));
}

bool breaks_transfer(const Step& step) {
  return step.nic && (step.nic->action == NicFault::Action::cut || step.nic->action == NicFault::Action::fail);
}

}  // namespace

trace::Request ServerCase::describe_request(const PendingRequest& flight) {
  const Step& step = *flight.step;
  const std::string& operation = step.operation;
  if (operation == "complete") return upstream_.completion(flight.key);
  const std::string bucket = step.missing_bucket ? lab_.prefix + "-absent" : lab_.bucket;
  trace::Request request{step.verb == Verb::put ? "PUT" : "GET", "", headers_of(step)};
  std::map<std::string, std::string> query = step.query;
  std::string key = flight.key;
  if (!step.range.empty()) request.headers.set("Range", step.range);
  if (step.part != 0) query["partNumber"] = std::to_string(step.part);
  if (!step.version.empty()) query["versionId"] = version_of(step, key);
  if ((step.verb == Verb::put && step.part != 0) || operation == "abort") {
    query["uploadId"] = step.missing_upload ? "no-such-upload" : upstream_.upload(key).id;
  }
  if (operation == "head") request.method = "HEAD";
  if (operation == "delete" || operation == "abort") request.method = "DELETE";
  if (operation == "tagging") query["tagging"] = "";
  if (operation == "list") query = {{"list-type", "2"}, {"prefix", std::exchange(key, "")}};
  if (operation == "create") {
    request.method = "POST";
    query["uploads"] = "";
  }
  if (operation == "copy") {
    request.method = "PUT";
    request.headers.set("x-amz-copy-source", wire::make_target(bucket, key_prefix_ + "k"));
  }
  request.target = wire::make_target(bucket, key, query);
  return request;
}

std::shared_ptr<io::Device> ServerCase::device_for(const vector::WindowSpec& spec) const {
  return lab_.devices.empty() ? nullptr : lab_.devices.at(spec.device);
}

Channel& ServerCase::channel_for(const vector::WindowSpec& spec) {
  if (case_.form != vector::Form::text) return sessions_;
  const std::lock_guard lock(mutex_);
  auto& channel = channels_[{spec.device, spec.ipv6, spec.flaw}];
  if (!channel) channel = open_text_channel(lab_, spec);
  return *channel;
}

OwnWindow& ServerCase::open_window(PendingRequest& flight, trace::Exchange& exchange, const Content& payload) {
  const Step& step = *flight.step;
  const vector::WindowSpec& spec = step.window;
  const bool put = step.verb == Verb::put;
  const std::uint64_t length =
      put ? payload.size() : selected_size(flight.key, wire::parse_range(step.range), step.part);
  const std::uint64_t size =
      put ? length : spec.size.value_or(std::max<std::int64_t>(0, static_cast<std::int64_t>(length) + spec.slack));
  OwnWindow* window = nullptr;
  {
    const std::lock_guard lock(mutex_);
    window = spec.reuse.empty()
                 ? &windows_.make(spec, device_for(spec), put, size, length, fresh_poison(Buffer::guard_size))
                 : by_label_[spec.reuse];
    if (window == nullptr || (put && window->buffer.size() != size))
      throw io::Error("the vector reuses a window that does not fit");
    by_label_[step.label] = window;
  }
  close_window(*window);
  const Content before = put ? payload : fresh_poison(window->buffer.watched());
  window->buffer.fill(before);

  const std::vector<trace::Segment> segments = window->split(spec.segments, device_for(spec));
  exchange.window = {.segments = segments,
                     .target = channel_for(spec).offer(exchange.request, segments, step),
                     .usable = spec.flaw == Flaw::none && !lab_.devices.empty(),
                     .other_family = spec.ipv6,
                     .other_device = spec.device != 0,
                     .before = before};
  exchange.disturbed = breaks_transfer(step);
  if (step.nic) arm(flight, *exchange.window, length);
  return *window;
}

void ServerCase::fly(PendingRequest& flight) {
  const Step& step = *flight.step;
  if (step.verb == Verb::control) return flight.outcomes.merge(sessions_.control(step));
  if (step.is_reading()) return fly_reading(flight);
  if (!step.extension.resend.empty()) return resend(flight);
  const bool put = step.verb == Verb::put;
  const Content payload = put ? fresh_payload(size_of(step)) : Content();
  trace::Exchange exchange{.step = step.label, .request = describe_request(flight), .signing = step.signing};
  trace::Request& request = exchange.request;
  if (put) {
    add_checksum(request, step, payload);
    request.body = step.plain ? payload : fresh_payload(step.body.value_or(0));
    if (!request.headers.has("transfer-encoding"))
      request.headers.set("Content-Length", std::to_string(request.body.size()));
    note_size(flight.key, step.part == 0 ? payload.size() : selected_size(flight.key, {}, 0) + payload.size());
  }
  if (step.twin) {
    // The same request with other bytes, so that what the token PUT stores can be told from it.
    trace::Exchange model = exchange;
    const Content other = fresh_payload(payload.size());
    add_checksum(model.request, step, other);
    exchange.twin = upstream_.twin(model, other);
    const std::size_t audit = upstream_.audit(flight.key);
    recorder_.with([&](trace::Trace& trace) { trace.served[*exchange.twin].audit = audit; });
  }
  OwnWindow* window = step.plain ? nullptr : &open_window(flight, exchange, payload);
  if (step.empty_hash) request.headers.set(wire::payload_hash_header, std::string(wire::empty_hash));
  upstream_.sign(request, step.signing);
  if (step.upper_case_headers) {
    for (auto& [name, value] : request.headers.fields) {
      std::ranges::transform(name, name.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });
    }
  }
  const std::size_t index = upstream_.open(exchange);
  const auto response = transmit(flight, index, window);

  name_outcomes(flight, response);
  if (response) follow_up(flight, index, payload);
}

std::optional<trace::Response> ServerCase::transmit(PendingRequest& flight, std::size_t index, OwnWindow* window) {
  std::shared_ptr<io::HttpConnection> connection;
  if (const std::lock_guard lock(mutex_); flight.step->keep_alive) connection = std::exchange(kept_alive_, nullptr);
  // HTTP lets a server close an idle connection without notice.
  if (connection && connection->socket().peer_closed()) connection = nullptr;
  try {
    if (!connection)
      connection = std::make_shared<io::HttpConnection>(io::Socket::connect(*lab_.endpoint, lab_.answer_deadline()));
  } catch (const io::Error&) {  // Sending tries again, and records the failure.
  }
  {
    const std::lock_guard lock(mutex_);
    progress_[&flight] = {window, index, connection};
  }
  const auto response = upstream_.send(index, connection.get());
  if (window != nullptr) {
    const trace::Exchange exchange = upstream_.recorded(index);
    const Content seen = window->buffer.snapshot({*exchange.window->before});
    // As an application would, put an open window to other use at once.
    std::optional<Content> refill;
    if (flight.step->is_reading() ? judge::View(exchange).was_served()
                                  : !wire::leaves_in_doubt(exchange.request, window->buffer.size(), response)) {
      window->buffer.fill(refill.emplace(fresh_poison(window->buffer.watched())));
    }
    window->user = index;
    recorder_.with([&](trace::Trace& trace) {
      trace.served[index].window->at_answer = seen;
      trace.served[index].window->refill = refill;
    });
  }
  const std::lock_guard lock(mutex_);
  progress_[&flight].connection = nullptr;
  if (flight.step->keep_alive && response && connection && connection->reusable()) kept_alive_ = connection;
  return response;
}

void ServerCase::follow_up(const PendingRequest& flight, std::size_t index, const Content& payload) {
  const Step& step = *flight.step;
  const trace::Exchange exchange = upstream_.recorded(index);
  const std::string& method = exchange.request.method;
  const bool reads = method == "GET" || method == "HEAD";
  const bool changes_object = !reads && step.part == 0 && step.operation != "create" && step.operation != "abort";
  // One 500 may be bad luck. A second shows that the upload is damaged.
  if (step.operation == "complete" && step.plain && exchange.response->status == 500)
    upstream_.exchange(upstream_.completion(flight.key), step.label);
  std::optional<std::size_t> audit;
  if (changes_object && !step.missing_bucket && (!step.plain || step.operation == "complete"))
    audit = upstream_.audit(flight.key);

  std::optional<std::size_t> twin = exchange.twin;
  if (exchange.window && !twin) {
    const wire::TokenKind kind = wire::token_of(exchange.request).kind;
    const bool spoiled = exchange.disturbed || !exchange.window->usable || kind == wire::TokenKind::malformed ||
                         wire::typed_error_of(*exchange.response) || step.signing == trace::Signing::token_unsigned;
    const bool turned_away =
        !exchange.response->ok() && (step.verb == Verb::request || exchange.response->status != 501);
    const bool wanted =
        reads ? turned_away || exchange.window->before->size() <= largest_twin : turned_away && !spoiled;
    if (wanted && exchange.response->status != 503) twin = upstream_.twin(exchange, payload);
  }
  recorder_.with([&](trace::Trace& trace) {
    trace.served[index].audit = audit;
    trace.served[index].twin = twin;
  });
}

void ServerCase::act(const Step& step) {
  if (step.verb == Verb::restart) return sessions_.forget_session();
  for (PendingRequest* flight : flights(step.target)) {
    Progress progress;
    {
      const std::lock_guard lock(mutex_);
      progress = progress_[flight];
      if (step.verb == Verb::revoke && progress.window != nullptr) progress.window->region.reset();
      if (step.verb == Verb::revoke && named_queues_.contains(step.target)) named_queues_[step.target]->ring.revoke();
    }
    if (!progress.exchange) continue;
    recorder_.with([&](trace::Trace& trace) { trace.served[*progress.exchange].disturbed = true; });
    if (step.verb == Verb::revoke) recorder_.remark("the client revokes the window");
    if (step.verb == Verb::cancel && progress.connection) {
      recorder_.remark("the client hangs up");
      upstream_.abandon(*progress.exchange);
      progress.connection->socket().shut_down();
      join(*flight);
    }
  }
}

void ServerCase::close_window(OwnWindow& window) {
  if (!window.user) return;
  recorder_.with([&](trace::Trace& trace) {
    trace::Window& record = *trace.served[*window.user].window;
    record.at_end = window.buffer.snapshot({record.refill.value_or(*record.at_answer)});
    record.guard_damage = window.buffer.guard_damage();
  });
  window.user.reset();
}

void ServerCase::conclude() {
  conclude_queues();
  for (OwnWindow& window : windows_.all()) close_window(window);
}

std::vector<std::string> ServerCase::usual_outcomes(const Step& step) const {
  if (step.plain) return {"any"};
  if (step.verb == Verb::request) return {"ok"};
  if (step.verb == Verb::control) return {"welcome", "connected", "disconnected", "clean", "closed"};
  if (step.verb == Verb::close) return {"closed"};
  if (step.verb == Verb::open) return {step.window.flaw == Flaw::none ? "opened" : "any"};
  const vector::ReadingSpec& spec = step.reading;
  if (spec.brief || !spec.publish || spec.tail_off_by != 0 || spec.after == vector::ReadingSpec::After::expiry)
    return {"any"};
  if (step.window.flaw != Flaw::none || breaks_transfer(step)) return {"failed", "refused", "declined", "busy"};
  return {"rdma"};
}

bool ServerCase::opts_out(const std::set<std::string>& outcomes) const {
  if (lab_.server_ignores_tokens || lab_.devices.empty()) return true;
  // A server may end a queue at will. The judge decides whether its silence is a breach.
  if (outcomes.contains("ended") || outcomes.contains("silent")) return true;
  return outcomes.contains("declined") || outcomes.contains("ignored") || outcomes.contains("busy");
}

}  // namespace objwire::run
