#include "proxy/proxy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "bindings/cuobject/reply.hpp"
#include "bindings/cuobject/token.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

using trace::Signing;
using vector::HttpFault;

constexpr int idle_limit_ms = 660'000;  // Longer than any client's time-out may be.
constexpr std::size_t most_requests = 5000;

Signing signing_of(const trace::Request& request, const wire::Credentials& credentials, const wire::Binding& binding) {
  switch (wire::verify(request, credentials, std::time(nullptr))) {
    case wire::Verification::anonymous: return Signing::anonymous;
    case wire::Verification::unknown_key: return Signing::unknown_key;
    case wire::Verification::wrong: return Signing::wrong;
    case wire::Verification::expired: return Signing::expired;
    case wire::Verification::valid: break;
  }
  const bool exposed = binding.leaves_token_unsigned(request);
  return exposed ? Signing::token_unsigned : Signing::valid;
}

bool aims_at(const HttpFault& fault, const trace::Request& request, const wire::S3Request& s3) {
  if (s3.operation == wire::Operation::control) return aims_at_control(fault, request);
  if (fault.on == "create") return s3.operation == wire::Operation::create_upload;
  if (fault.on == "complete") return s3.operation == wire::Operation::complete_upload;
  if (fault.on == "any") return true;
  return s3.is_transfer() && (fault.on == "transfer" || fault.on == (wire::carries_token(request) ? "token" : "plain"));
}

trace::Response synthetic_response(const HttpFault& fault) {
  if (!fault.code.empty()) return wire::error_response(fault.status.value_or(500), fault.code);
  return {200, {{{"ETag", "\"0123456789abcdef0123456789abcdef\""}}}};
}

void rewrite(trace::Response& response, const HttpFault& fault) {
  reword_answer(response, fault);
  response.status = fault.status.value_or(response.status);
  for (const std::string& name : fault.remove) response.headers.erase(name);
  for (const auto& [name, value] : fault.set.fields) response.headers.set(name, value);
  if (const auto count = wire::count_of(response); count && fault.count_off_by != 0) {
    wire::set_count(response, *count + fault.count_off_by);
  }
  if (fault.body) response.body = trace::Content::payload(0, *fault.body);
  if (fault.body && !fault.set.has("content-length")) response.headers.erase("content-length");
}

// A fault that gives a Content-Range and a count to match stands for a server that sends less than it was asked for.
// Only those bytes may reach the window, or a client that ignores the short count would still find all of them there.
bool ask_for_less(trace::Request& request, const wire::S3Request& s3, const HttpFault& fault) {
  const auto range = wire::parse_content_range(fault.set.get("content-range").value_or(""));
  if (!s3.is_get() || !range || wire::count_of({206, fault.set}) != range->span.length) return false;
  request.headers.set("Range", fmt::format("bytes={}-{}", range->span.offset, range->span.end() - 1));
  std::map<std::string, std::string> query = s3.query;
  if (query.erase("partNumber") > 0) request.target = wire::make_target(s3.bucket, s3.key, query);
  return true;
}

// All of the head and half of the body, or half of a head that has no body.
std::string first_half(const trace::Response& response) {
  std::string text = fmt::format("HTTP/1.1 {} Cut\r\n", response.status);
  for (const auto& [name, value] : response.headers.fields) {
    if (trace::lower(name) != "content-length") text += name + ": " + value + "\r\n";
  }
  if (response.body.empty()) return text;
  return text + fmt::format("Content-Length: {}\r\n\r\n", response.body.size()) +
         response.body.slice(0, response.body.size() / 2).str();
}

}  // namespace

Proxy::Proxy(Lab& lab, Recorder& recorder, Upstream& upstream, trace::Certificate certificate, Arm arm)
    : lab_(lab),
      recorder_(recorder),
      upstream_(upstream),
      arm_(std::move(arm)),
      identity_(certificate == trace::Certificate::none ? nullptr : std::make_unique<io::TlsIdentity>()),
      server_({"127.0.0.1", 0}, [this](io::HttpConnection& connection) { serve(connection); }) {
  if (!identity_) return;
  ca_file_ = lab.scratch.path() / fmt::format("authority-{}.pem", random_hex(4));
  const std::string pem =
      certificate == trace::Certificate::trusted ? identity_->authority() : io::TlsIdentity().authority();
  if (!(std::ofstream(ca_file_) << pem << std::flush)) io::fail("cannot write " + ca_file_);
}

Proxy::~Proxy() { closing_ = true; }

void Proxy::enter(PendingRequest& pending) {
  const std::lock_guard lock(mutex_);
  running_.push_back(&pending);
}

void Proxy::leave(PendingRequest& pending) {
  const std::lock_guard lock(mutex_);
  std::erase(running_, &pending);
}

bool Proxy::carrying(const PendingRequest& pending) {
  const std::lock_guard lock(mutex_);
  return carried_[&pending] > 0;
}

void Proxy::rotate(const wire::Credentials& credentials) {
  const std::lock_guard lock(mutex_);
  rotated_ = credentials;
}

void Proxy::decline_devices(std::set<unsigned> devices) {
  const std::lock_guard lock(mutex_);
  declined_devices_ = std::move(devices);
}

bool Proxy::names_declined_device(const trace::Request& request) const {
  const auto token = declined_devices_.empty() ? std::nullopt : wire::token_of(request).token;
  if (!token || !token->dc) return false;
  return std::ranges::any_of(declined_devices_, [&](unsigned device) {
    const auto own = lab_.devices.at(device)->address(io::family_of(*token->dc));
    return own && own->lid == token->dc->lid && (own->lid != 0 || own->gid == token->dc->gid);
  });
}

void Proxy::serve(io::HttpConnection& connection) {
  // Some clients check the certificate only after the handshake, so a connection counts as refused until it is used.
  const trace::Stamp began = lab_.stamp();
  if (identity_) {
    recorder_.with([&](trace::Trace& trace) { trace.refused_connections.push_back(began); });
    connection.socket().accept_tls(*identity_, lab_.answer_deadline());
  }
  // A token PUT that announces a body may never send one, so it is judged by its head.
  struct Bodiless {
    trace::Request head;
  };
  const auto on_head = [&](const trace::Request& head) {
    if (identity_) recorder_.with([&](trace::Trace& trace) { std::erase(trace.refused_connections, began); });
    connection.limit_bodies(upstream_.body_limit());
    const bool announces =
        head.headers.has("transfer-encoding") || head.headers.get("content-length").value_or("0") != "0";
    if (announces && wire::carries_token(lab_.binding->read_request(head)) && wire::classify(head).is_put())
      throw Bodiless{head};
  };
  try {
    while (auto request = connection.read_request(io::after(io::Milliseconds(idle_limit_ms)), on_head)) {
      ProxiedRequest proxied = admit(*request);
      const auto count_out = [this](PendingRequest* pending) {
        const std::lock_guard lock(mutex_);
        --carried_[pending];
      };
      const std::unique_ptr<PendingRequest, decltype(count_out)> counted(proxied.pending, count_out);
      if (!relay(proxied, connection) || !connection.reusable()) return;
    }
  } catch (const Bodiless& put) {
    const ProxiedRequest proxied = admit(put.head);
    const std::lock_guard lock(mutex_);
    --carried_[proxied.pending];
  }
}

Proxy::ProxiedRequest Proxy::admit(const trace::Request& request) {
  ProxiedRequest proxied{.request = lab_.binding->read_request(request)};
  proxied.s3 = wire::classify(proxied.request);
  proxied.signing = signing_of(request, lab_.credentials, *lab_.binding);
  const std::lock_guard lock(mutex_);
  if (rotated_) {
    proxied.resign = signing_of(request, *rotated_, *lab_.binding) == Signing::valid;
    proxied.signing = proxied.resign                      ? Signing::valid
                      : proxied.signing == Signing::valid ? Signing::superseded
                                                          : proxied.signing;
  }
  const bool reads = proxied.request.method == "GET" || proxied.request.method == "HEAD";
  for (PendingRequest* pending : running_) {
    using Kind = PendingRequest::Kind;
    const Kind kind = pending->kind;
    // A batch may fall back to GETs, but a get of the same key comes first.
    const bool may_read = kind == Kind::get || (kind == Kind::read_batch && proxied.pending == nullptr);
    if (pending->key == proxied.s3.key && (reads ? may_read : kind == Kind::put)) proxied.pending = pending;
    if (is_message_of(kind, proxied.request)) proxied.pending = pending;
    // A control request names no key, so it goes to a call that has a fault for it.
    if (std::ranges::any_of(pending->faults.http, [&](auto& fault) { return aims_at_control(fault, proxied.request); }))
      proxied.pending = pending;
  }
  proxied.fault = fault_for(proxied);
  if (PendingRequest* pending = proxied.pending; pending != nullptr && pending->faults.nic) {
    const unsigned earlier = s3_requests_[pending];
    const unsigned so_far = s3_requests_[pending] += proxied.s3.operation == wire::Operation::control ? 0 : 1;
    const bool refuses = pending->faults.nic == vector::NicFault::refuse_registration;
    proxied.meets_nic_fault = !refuses && earlier >= pending->faults.after_requests;
    if (refuses && earlier < so_far && so_far == pending->faults.after_requests) arm_(*pending, {});
  }
  proxied.asked = recorder_.with([&](trace::Trace& trace) {
    if (trace.asked.size() >= most_requests) throw io::Error("the client has sent too many requests");
    body_bytes_ += request.body.size();
    if (body_bytes_ > upstream_.total_body_limit()) throw io::Error("the client has sent too many bytes");
    const bool trapped = proxied.pending != nullptr && proxied.pending->faults.nic;
    trace.asked.push_back({.step = proxied.pending != nullptr ? proxied.pending->label : "",
                           .request = proxied.request,
                           .signing = proxied.signing,
                           .sent = lab_.stamp(),
                           .disturbed = proxied.fault != nullptr || trapped});
    return trace.asked.size() - 1;
  });
  ++carried_[proxied.pending];
  return proxied;
}

const HttpFault* Proxy::fault_for(const ProxiedRequest& proxied) {
  if (proxied.pending == nullptr) return nullptr;
  static const HttpFault decline{.request = HttpFault::Request::answer,
                                 .status = 501,
                                 .code = "RDMANotSupported",
                                 .set = {{{std::string(wire::reply_header), "501"}}}};
  if (names_declined_device(proxied.request)) return &decline;
  const HttpFault* chosen = nullptr;
  for (const HttpFault& fault : proxied.pending->faults.http) {
    if (!aims_at(fault, proxied.request, proxied.s3)) continue;
    const unsigned earlier = matches_[{proxied.pending, &fault}]++;
    if (chosen == nullptr && earlier >= fault.skip && earlier - fault.skip < fault.times.value_or(UINT32_MAX))
      chosen = &fault;
  }
  if (chosen != nullptr) proxied.pending->faulted = true;
  return chosen;
}

void Proxy::stall(PendingRequest& pending) {
  pending.stalled = true;
  io::poll_until(io::after(io::Milliseconds(idle_limit_ms)), [&] { return pending.released || closing_; });
}

// A PUT is repeated under another key, since the client must not find its payload stored. That shows nothing about one
// that has a condition.
std::optional<std::size_t> Proxy::send_twin(trace::Exchange exchange, const wire::S3Request& s3, unsigned status) {
  if (s3.is_get()) return upstream_.twin(exchange, {});
  const trace::Headers& headers = exchange.request.headers;
  if (s3.operation != wire::Operation::put_object || status == 501 || status == 503 || headers.has("if-match") ||
      headers.has("if-none-match"))
    return std::nullopt;
  const auto payload = recorder_.with([&](const trace::Trace& trace) -> std::optional<trace::Content> {
    const auto is_its_call = [&](const trace::Call& call) {
      return call.kind == trace::Call::Kind::put && call.key == s3.key && call.ended == trace::never;
    };
    if (std::ranges::count_if(trace.calls, is_its_call) != 1) return std::nullopt;
    return std::ranges::find_if(trace.calls, is_its_call)->before;
  });
  if (!payload || payload->size() != exchange.window->size()) return std::nullopt;
  exchange.request.target = wire::make_target(s3.bucket, s3.key.substr(0, s3.key.rfind('/') + 1) + "twin", s3.query);
  return upstream_.twin(exchange, *payload);
}

std::optional<trace::Response> Proxy::forward(ProxiedRequest& proxied) {
  trace::Request request = proxied.request;
  const auto fault = proxied.fault != nullptr ? proxied.fault->request : HttpFault::Request::forward;
  if (fault == HttpFault::Request::strip_token || fault == HttpFault::Request::ignore_range) {
    wire::take_token(request);
    if (fault == HttpFault::Request::ignore_range) request.headers.erase("range");
    proxied.resign = true;
  }
  if (proxied.fault != nullptr && ask_for_less(request, proxied.s3, *proxied.fault)) proxied.resign = true;
  if (proxied.signing == Signing::valid && lab_.spoils_signature(request)) {
    request.headers.erase("host");
    proxied.resign = true;
  }
  if (proxied.resign) upstream_.sign(request);
  trace::Exchange exchange{.step = proxied.pending != nullptr ? proxied.pending->label : "client",
                           .request = request,
                           .signing = proxied.signing == Signing::superseded ? Signing::valid : proxied.signing,
                           .disturbed = proxied.fault != nullptr};
  if (const auto token = token_in(request)) {
    exchange.ring = ring_in(request);
    exchange.window = {.segments = token->segments, .target = connections_.target_of(*token)};
    if (proxied.meets_nic_fault) {
      exchange.disturbed = true;
      if (proxied.pending->trap == 0) arm_(*proxied.pending, *exchange.window);
    }
  }
  const std::size_t index = upstream_.open(exchange);
  auto response = upstream_.send(index);
  if (response) connections_.note(request, *response);
  if (lab_.endpoint) upstream_.look_up(index);
  if (proxied.fault != nullptr && proxied.fault->request == HttpFault::Request::duplicate)
    response = upstream_.send(upstream_.open(exchange));
  if (lab_.endpoint && exchange.window && !exchange.disturbed && response && !response->ok()) {
    const auto twin = send_twin(exchange, proxied.s3, response->status);
    recorder_.with([&](trace::Trace& trace) { trace.served[index].twin = twin; });
  }
  // The client's next attempt would hide what a failed one left behind.
  if (lab_.endpoint && exchange.window && response && !response->ok() &&
      proxied.s3.operation == wire::Operation::put_object) {
    upstream_.audit(proxied.s3.key);
  }
  if (response && proxied.fault != nullptr && proxied.fault->add_checksum) {
    const auto whole = upstream_.recorded(upstream_.audit(proxied.s3.key)).response;
    if (whole && response->status == 200)
      response->headers.set("x-amz-checksum-crc32", wire::checksum("crc32", whole->body));
  }
  return response;
}

bool Proxy::relay(ProxiedRequest& proxied, io::HttpConnection& connection) {
  const HttpFault none;
  const HttpFault& fault = proxied.fault != nullptr ? *proxied.fault : none;
  if (fault.request == HttpFault::Request::drop) return false;
  if (fault.request == HttpFault::Request::stall) stall(*proxied.pending);
  if (closing_) return false;
  std::optional<trace::Response> response =
      fault.request == HttpFault::Request::answer ? synthetic_response(fault) : forward(proxied);
  if (!response || fault.response == HttpFault::Response::drop) return false;
  if (lab_.options.commands.given()) offer_hello_alone(*response);
  rewrite(*response, fault);
  if (fault.response == HttpFault::Response::stall) stall(*proxied.pending);

  const io::Deadline deadline = lab_.answer_deadline();
  if (fault.response == HttpFault::Response::cut || fault.response == HttpFault::Response::garbage) {
    connection.socket().send(fault.response == HttpFault::Response::cut
                                 ? first_half(lab_.binding->write_response(*response))
                                 : "200 it is done\r\n\r\n",
                             deadline);
    return false;
  }
  // What comes after the client has hung up is lost to it.
  if (connection.socket().peer_closed()) return false;
  recorder_.with([&](trace::Trace& trace) {
    trace.asked[proxied.asked].response = response;
    trace.asked[proxied.asked].answered = lab_.stamp();
  });
  connection.send(lab_.binding->write_response(*response), proxied.request.method == "HEAD", deadline);
  return trace::lower(response->headers.get("connection").value_or("")) != "close";
}

}  // namespace objwire::run
