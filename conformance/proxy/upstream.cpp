#include "proxy/upstream.hpp"

#include <fmt/core.h>

#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/control.hpp"
#include "bindings/ow1/reads.hpp"
#include "wire/text.hpp"

namespace objwire::run {

using trace::Signing;

namespace {

// The specification gives two control requests time limits of their own, which hold even while an operation is held.
std::optional<io::Milliseconds> specified_time_limit(const Lab& lab, const trace::Request& request) {
  if (request.target != wire::control_path) return std::nullopt;
  const control::BodyUnion body = wire::parse_message(request.body).body;
  if (const auto* fence = body.AsFence()) return io::Milliseconds(fence->wait_ms) + lab.scaled(5000);  // FEN-4
  if (body.AsCloseQueue() != nullptr) return lab.scaled(10'000);                                       // QUE-2
  return std::nullopt;
}

}  // namespace

void Upstream::expect_payload(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  largest_payload_ = std::max(largest_payload_.load(), size);
  all_payloads_ += size;
}

std::uint64_t Upstream::body_limit() const { return 2 * largest_payload_ + (16 << 20); }
std::uint64_t Upstream::total_body_limit() const { return 16 * all_payloads_ + (128 << 20); }

void Upstream::limit(io::HttpConnection& connection, io::Deadline deadline, bool extends) {
  // Each hold ends within the answer limit, so only a long series of them could reach this.
  const io::Clock::duration longest_extension = 6 * lab_.answer_limit();
  const auto extension = [=, this, held_before = lab_.holds.total()] {
    on_overdue_();
    return deadline + std::min(lab_.holds.total() - held_before, longest_extension);
  };
  connection.extend_waits(extends ? std::function<io::Deadline()>(extension) : nullptr);
  connection.limit_bodies(body_limit());
}

void Upstream::sign(trace::Request& request, const Signer& signer) const {
  const Signing signing = signer.signing;
  if (!request.headers.has("host")) request.headers.add("Host", lab_.host_for(request));
  if (signing == Signing::anonymous) return;
  wire::Credentials credentials = signer.second_credential ? lab_.second_credentials.value() : lab_.credentials;
  credentials.region = region;
  if (signing == Signing::wrong) credentials.secret_key = "not-the-secret";
  if (signing == Signing::unknown_key) credentials.access_key = fresh_credentials().access_key;
  const auto token = signing == Signing::token_unsigned ? wire::take_token(request) : std::nullopt;
  constexpr std::time_t two_days = 172'800;
  lab_.sign(request, credentials, std::time(nullptr) - (signing == Signing::expired ? two_days : 0), signer.presigned);
  if (token) wire::add_token(request, *token);
}

void Upstream::restart() {
  const std::lock_guard gate(restarting_);
  recorder_.remark("the server is killed, and starts again");
  recorder_.with([&](trace::Trace& trace) {
    trace.restarts.push_back(lab_.stamp());
    for (std::size_t index = 0; index < trace.served.size(); ++index) {
      if (trace.served[index].response) continue;
      trace.served[index].disturbed = true;
      abandon(index);
    }
  });
  builtin_ != nullptr ? builtin_->restart() : lab_.restart_server();
}

std::size_t Upstream::open(trace::Exchange exchange) {
  const std::lock_guard gate(restarting_);
  return recorder_.with([&](trace::Trace& trace) {
    exchange.sent = lab_.stamp();
    trace.served.push_back(std::move(exchange));
    return trace.served.size() - 1;
  });
}

trace::Exchange Upstream::recorded(std::size_t index) {
  return recorder_.with([&](trace::Trace& trace) { return trace.served.at(index); });
}

void Upstream::abandon(std::size_t index) {
  const std::lock_guard lock(mutex_);
  abandoned_.insert(index);
}

std::optional<trace::Response> Upstream::send(std::size_t index, io::HttpConnection* connection) {
  const trace::Request request = recorded(index).request;
  std::optional<trace::Response> response;
  std::optional<std::string> problem;
  std::optional<trace::Stamp> body_aborted;
  trace::Stamp answered = trace::never;
  const auto on_head = [&](const trace::Response& head) {
    answered = lab_.stamp();
    // A success reply that announces a body may never send one.
    return !wire::has_success_reply(lab_.binding->read_response(head)) || request.method != "GET" || !head.ok() ||
           head.headers.get("content-length").value_or("0") == "0";
  };
  try {
    if (builtin_ != nullptr) {
      on_head(response.emplace(builtin_->handle(request)));
    } else {
      const auto specified_limit = specified_time_limit(lab_, request);
      const io::Deadline deadline = io::after(specified_limit.value_or(lab_.answer_limit()));
      std::optional<io::HttpConnection> fresh;
      if (connection == nullptr) connection = &fresh.emplace(io::Socket::connect(lab_.node_for(request), deadline));
      limit(*connection, deadline, !specified_limit);
      response = lab_.binding->read_response(connection->round_trip(lab_.as_sent(request), deadline, on_head));
    }
    note_upload(request, *response);
  } catch (const io::CutShort& error) {
    // The head still shows what the server claimed. A GET's claim is judged by the body that is missing.
    if (wire::carries_token(request)) response = lab_.binding->read_response(error.partial);
    problem = fmt::format("the response's body never ended ({})", error.what());
    if (!error.timed_out) body_aborted = lab_.stamp();
    if (error.timed_out) hung_ = true;
  } catch (const io::TimedOut&) {
    const std::chrono::duration<double> allowed = specified_time_limit(lab_, request).value_or(lab_.answer_limit());
    problem = fmt::format("the server sent no response within {:g} s", allowed.count());
    hung_ = true;
  } catch (const io::Error& error) {
    problem = error.what();
  }
  if (const std::lock_guard lock(mutex_); abandoned_.contains(index) && problem) {
    problem.reset();
    response.reset();
  }
  recorder_.with([&](trace::Trace& trace) {
    trace::Exchange& exchange = trace.served[index];
    exchange.response = response;
    exchange.problem = problem;
    exchange.body_aborted = body_aborted;
    exchange.answered = response ? answered : trace::never;
  });
  return response;
}

std::size_t Upstream::exchange(trace::Request request, const std::string& step, const Signer& signer) {
  sign(request, signer);
  const std::size_t index = open({.step = step, .request = std::move(request), .signing = signer.signing});
  send(index);
  return index;
}

trace::Response Upstream::must(trace::Request request, const std::string& step) {
  const std::string_view operation = name(wire::classify(request).operation);
  const auto response = recorded(exchange(std::move(request), step)).response;
  if (response && response->ok()) return *response;
  const std::string what = fmt::format("a plain {} that sets the case up got {}", operation,
                                       response ? wire::describe_status(*response) : "no response");
  if (response && (response->status == 501 || response->status == 503)) throw Skip(what, response->status == 503);
  throw io::Error(what);
}

std::size_t Upstream::audit(const std::string& key) {
  const trace::Request get{"GET", wire::make_target(bucket, key), {{{"x-amz-checksum-mode", "ENABLED"}}}};
  std::unique_lock lock(mutex_);
  const trace::Headers customer_key = customer_keys_[key];
  lock.unlock();
  if (customer_key.fields.empty()) return exchange(get);
  trace::Request with_key = get;
  for (const auto& [name, value] : customer_key.fields) with_key.headers.add(name, value);
  // S3 refuses a key for an object that is not encrypted, which is what a faulty server would have stored.
  const std::size_t index = exchange(with_key);
  const auto response = recorded(index).response;
  return response && response->status == 400 ? exchange(get) : index;
}

std::size_t Upstream::twin(const trace::Exchange& original, const trace::Content& payload) {
  trace::Request request = original.request;
  const auto parsed = wire::token_of(original.request);
  std::erase_if(request.headers.fields, [&](const auto& field) {
    const std::string name = trace::lower(field.first);
    return wire::is_rdma_header(name) || name == "content-length" || name == "transfer-encoding" ||
           name == "authorization" || name == "expect" || name == wire::payload_hash_header ||
           (name == "content-md5" && field.second == wire::put_guard && parsed.is_ow1());
  });
  const auto& token = parsed.token;
  if (wire::classify(request).is_put()) {
    request.body = payload;
    if (token && !token->content_md5.empty()) request.headers.set("content-md5", wire::base64(token->content_md5));
  }
  const auto authorization = wire::parse_authorization(original.request).value_or(wire::Authorization{});
  const bool is_second = lab_.second_credentials && lab_.second_credentials->access_key == authorization.access_key;
  return exchange(request, "twin",
                  {original.signing == Signing::token_unsigned ? Signing::valid : original.signing, is_second,
                   authorization.is_presigned()});
}

void Upstream::look_up(std::size_t index) {
  const trace::Exchange original = recorded(index);
  if (original.request.target != wire::control_path || !original.response) return;
  const control::BodyUnion request = wire::parse_message(original.request.body).body;
  if (wire::fitting_states(request, wire::answer_of(*original.response).body) == nullptr) return;
  std::map<std::pair<std::string, std::string>, std::size_t> asked;
  std::vector<std::size_t> look_ups;
  for (const wire::Objects& objects = wire::reading_in(request)->objects; const auto& object : objects) {
    // The judge needs no GET for a bucket that no path could name.
    const bool nameable = object->bucket.find('/') == std::string::npos;
    const trace::Request get =
        wire::get_request(nameable ? *object : control::ObjectT{{}, lab_.prefix + "-absent", object->key});
    const auto [place, is_new] = asked.try_emplace({get.target, object->if_match});
    if (is_new) place->second = exchange(get, "twin");
    look_ups.push_back(place->second);
  }
  recorder_.with([&](trace::Trace& trace) { trace.served[index].look_ups = look_ups; });
}

void Upstream::note_upload(const trace::Request& request, const trace::Response& response) {
  const wire::S3Request s3 = wire::classify(request);
  const wire::Outcome outcome = wire::outcome_of(response);
  const bool has_payload =
      outcome == wire::Outcome::rdma || (outcome == wire::Outcome::ignored && !request.body.empty());
  if (!response.ok()) return;
  const std::lock_guard lock(mutex_);
  if (s3.is_put()) customer_keys_[s3.key] = wire::customer_key_of(request.headers);
  if (s3.operation == wire::Operation::create_upload) {
    uploads_[s3.key] = {wire::xml_value(response.body, "UploadId"), {}};
    open_uploads_[uploads_[s3.key].id] = s3.key;
  } else if (s3.operation == wire::Operation::upload_part && has_payload) {
    uploads_[s3.key].etags[s3.part_number()] = response.headers.get("etag").value_or("");
  } else if (s3.operation == wire::Operation::complete_upload || s3.operation == wire::Operation::abort_upload) {
    open_uploads_.erase(s3.parameter("uploadId"));
  }
}

Upstream::Upload Upstream::upload(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (!uploads_.contains(key)) throw Skip("no multipart upload was started");
  return uploads_.at(key);
}

trace::Request Upstream::completion(const std::string& key) {
  const Upload known = upload(key);
  if (known.etags.empty()) throw Skip("the server took no part by RDMA");
  std::vector<wire::CompletedPart> parts;
  for (const auto& [number, etag] : known.etags) parts.push_back({number, etag});
  return {"POST", wire::make_target(bucket, key, {{"uploadId", known.id}}), {}, wire::format_completion(parts)};
}

void Upstream::abort_uploads() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, key] : open_uploads_) lab_.ask({"DELETE", wire::make_target(bucket, key, {{"uploadId", id}})});
}

}  // namespace objwire::run
