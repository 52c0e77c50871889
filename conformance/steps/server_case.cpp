#include "steps/server_case.hpp"

#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/control.hpp"
#include "model/facts.hpp"

namespace objwire::run {

using trace::Content;

std::shared_ptr<io::Device> ServerCase::device_for(const vector::WindowSpec& spec) const {
  return lab_.devices.empty() ? nullptr : lab_.devices.at(spec.device);
}

Channel& ServerCase::channel_for(const vector::WindowSpec& spec) {
  if (case_.form != vector::Form::text) return sessions_;
  const std::lock_guard lock(mutex_);
  auto& channel = channels_[{spec.device, spec.ipv6, spec.global, spec.flaw}];
  if (!channel) channel = open_text_channel(lab_, spec);
  return *channel;
}

OfferedWindow& ServerCase::make_window(const vector::WindowSpec& spec, bool for_put, std::uint64_t size,
                                       std::uint64_t payload) {
  const std::lock_guard lock(mutex_);
  return windows_.make(spec, device_for(spec), for_put, size, payload, fresh_poison(Buffer::guard_size));
}

OfferedWindow& ServerCase::window_for(const std::string& label, const vector::WindowSpec& spec, bool for_put,
                                      std::uint64_t size, std::uint64_t payload) {
  OfferedWindow* window = spec.reuse.empty() ? &make_window(spec, for_put, size, payload) : nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (window == nullptr) window = by_label_[spec.reuse];
    if (window == nullptr || (for_put && window->buffer.size() != size))
      throw io::Error("the vector reuses a window that does not fit");
    by_label_[label] = window;
  }
  close_window(*window);
  return *window;
}

std::optional<trace::Response> ServerCase::transmit(PendingRequest& pending, std::size_t index, OfferedWindow* window,
                                                    bool keep_alive) {
  std::shared_ptr<io::HttpConnection> connection;
  if (const std::lock_guard lock(mutex_); keep_alive) connection = std::exchange(kept_alive_, nullptr);
  // HTTP lets a server close an idle connection without notice.
  if (connection && connection->socket().peer_closed()) connection = nullptr;
  const io::Address& node = lab_.node_for(upstream_.recorded(index).request);
  try {
    if (!connection)
      connection = std::make_shared<io::HttpConnection>(io::Socket::connect(node, lab_.answer_deadline()));
  } catch (const io::Error&) {  // Sending tries again, and records the failure.
  }
  {
    const std::lock_guard lock(mutex_);
    progress_[&pending] = {window, index, connection};
  }
  const auto response = upstream_.send(index, connection.get());
  if (window != nullptr) {
    const trace::Exchange exchange = upstream_.recorded(index);
    const Content seen = window->buffer.snapshot({*exchange.window->before});
    // As an application would, put an open window to other use at once.
    std::optional<Content> refill;
    if (pending.kind == PendingRequest::Kind::read_batch
            ? judge::View(exchange).was_served()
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
  progress_[&pending].connection = nullptr;
  if (keep_alive && response && connection && connection->reusable()) kept_alive_ = connection;
  return response;
}

std::size_t ServerCase::resend(PendingRequest& pending, const std::string& label, bool keep_alive) {
  Progress first;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [other, progress] : progress_) {
      if (other->label == label) first = progress;
    }
  }
  if (!first.exchange || first.window == nullptr) throw io::Error("the vector resends a request that had no token");
  const trace::Exchange original = upstream_.recorded(*first.exchange);
  trace::Exchange copy{.step = pending.label, .request = original.request, .signing = original.signing};
  copy.window = {.segments = original.window->segments,
                 .target = original.window->target,
                 .usable = original.window->usable,
                 .before = original.window->before};

  // Once the first copy has ended, the window is put to other use. Until then it is still that copy's.
  OfferedWindow* window = original.window->at_answer ? first.window : nullptr;
  if (window != nullptr) {
    close_window(*window);
    const std::uint64_t size = window->buffer.watched();
    const bool put = pending.kind == PendingRequest::Kind::put;
    window->buffer.fill(copy.window->before.emplace(put ? fresh_payload(size) : fresh_poison(size)));
  }
  const std::size_t index = upstream_.open(copy);
  transmit(pending, index, window, keep_alive);
  return index;
}

void ServerCase::attach_window(const PendingRequest& pending, OfferedWindow& window) {
  const std::lock_guard lock(mutex_);
  progress_[&pending].window = &window;
}

void ServerCase::attach_exchange(const PendingRequest& pending, std::size_t index) {
  const std::lock_guard lock(mutex_);
  progress_[&pending].exchange = index;
}

ServerCase::Progress ServerCase::disturb(const PendingRequest& pending) {
  std::unique_lock lock(mutex_);
  Progress progress = progress_[&pending];
  lock.unlock();
  if (progress.exchange)
    recorder_.with([&](trace::Trace& trace) { trace.served[*progress.exchange].disturbed = true; });
  return progress;
}

void ServerCase::revoke(const PendingRequest& pending) {
  const std::lock_guard lock(mutex_);
  if (OfferedWindow* window = progress_[&pending].window) window->region.reset();
  if (Queue* queue = named_queues_[pending.label]) queue->ring.revoke();
}

void ServerCase::add_queue(std::unique_ptr<Queue> queue, const std::optional<std::string>& label) {
  const std::lock_guard lock(mutex_);
  if (label) named_queues_[*label] = queue.get();
  queues_.push_back(std::move(queue));
}

void ServerCase::name_last_queue(const std::string& label) {
  const std::lock_guard lock(mutex_);
  named_queues_[label] = queues_.empty() ? nullptr : queues_.back().get();
}

ServerCase::Queue& ServerCase::queue_called(const std::string& label) {
  const std::lock_guard lock(mutex_);
  if (named_queues_[label] == nullptr) throw io::Error("the vector names a step that offered no queue");
  return *named_queues_[label];
}

std::set<std::string> ServerCase::close_queue(Queue& queue, const std::string& label) {
  const control::WelcomeT& welcome = *queue.token.welcome;
  queue.ring.excuse();
  queue.needs_closing = false;
  const control::BodyUnion message = wire::make_body(control::CloseQueueT{{}, welcome.session, queue.token.sequence});
  const std::size_t index =
      upstream_.exchange(wire::control_request(wire::encode_message(message), welcome.instance), label);
  queue.ring.note_closed();
  return outcomes_of(upstream_.recorded(index).response);
}

void ServerCase::wind_down() {
  for (const auto& queue : queues_) {
    if (queue->needs_closing && close_queue(*queue, "").contains("lost")) return;
  }
}

void ServerCase::close_window(OfferedWindow& window) {
  if (!window.user) return;
  recorder_.with([&](trace::Trace& trace) {
    trace::Window& record = *trace.served[*window.user].window;
    record.at_end = window.buffer.snapshot({record.refill.value_or(*record.at_answer)});
    record.guard_damage = window.buffer.guard_damage();
  });
  window.user.reset();
}

void ServerCase::conclude_queues() {
  for (const auto& queue : queues_) {
    const trace::Ring ring = queue->ring.conclude();
    recorder_.with([&](trace::Trace& trace) {
      trace::Exchange& exchange = trace.served[queue->exchange];
      exchange.ring = ring;
      exchange.window->at_end = queue->window.buffer.snapshot({*exchange.window->before});
      exchange.window->guard_damage = queue->window.buffer.guard_damage();
    });
  }
}

void ServerCase::conclude() {
  conclude_queues();
  for (OfferedWindow& window : windows_.all()) close_window(window);
}

std::vector<std::string> ServerCase::usual_outcomes(const RequestStep& step) const {
  return step.usual_server_outcomes();
}

bool ServerCase::opts_out(const std::set<std::string>& outcomes) const {
  if (lab_.server_ignores_tokens || lab_.devices.empty()) return true;
  // A server may end a queue at will. The judge decides whether its silence is a breach.
  if (outcomes.contains("ended") || outcomes.contains("silent")) return true;
  return outcomes.contains("declined") || outcomes.contains("ignored") || outcomes.contains("busy");
}

}  // namespace objwire::run
