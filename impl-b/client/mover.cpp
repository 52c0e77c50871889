#include "client/mover.hpp"

#include "base/text.hpp"
#include "protocol/s3.hpp"
#include "protocol/token.hpp"

namespace b {
namespace {

/// Takes the payload of a plain 2xx response.
Moved receive(const Job& job, Response response) {
  require_ok(response);
  if (job.direction() == Direction::put) {
    response.body->at_end();  // Lets the connection be used again.
    return {response.status, std::move(response.headers), job.window.size()};
  }
  const uint64_t count = response.length > job.window.size() ? *response.length : response.body->fill(job.window);
  if (count > job.window.size() || !response.body->at_end()) throw Failure("the payload does not fit the buffer");
  if (!matches_range(job.request, response, count)) throw Failure("the server sent other bytes than those asked for");
  return {response.status, std::move(response.headers), count};
}

}  // namespace

uint64_t Mover::piece_size(const Deadline& deadline) {
  const auto session = ways_.empty() ? nullptr : ways_.extensions().session(deadline);
  return std::min({options_.part_size, uint64_t{UINT32_MAX}, session ? session->max_transfer_bytes : UINT64_MAX});
}

Moved Mover::move(const Job& job) {
  Retry retry = requester_.retry(job.deadline);
  if (!job.window.empty()) {  // SIZE-1
    const Verdict verdict = move_by_rdma(job, retry);
    if (verdict.next == Verdict::Next::done) return verdict.moved;
    job.deadline.check();
    if (!options_.fallback) throw verdict.why;
  }
  const auto body = job.direction() == Direction::put ? std::string_view(job.window.data(), job.window.size()) : "";
  return retry.run([&] { return receive(job, requester_.send(job.request, body, job.deadline)); });
}

/// Returns the verdict of the last attempt.
Mover::Verdict Mover::move_by_rdma(const Job& job, Retry& retry) {
  using enum Verdict::Next;
  size_t faults = 0;
  for (int attempts = 1;; ++attempts) {
    // A retry has a grant of its own, which no other call can revoke (CON-6).
    Verdict verdict = attempt(job, attempts == 1);
    if (verdict.next == done || verdict.next == fall_back) return verdict;
    if (verdict.next == again_after_fault) ++faults;
    const bool http_is_likelier = options_.fallback && faults == ways_.max_faults();
    if (verdict.next != renew && !retry.again()) return verdict;
    if (http_is_likelier || attempts == Ways::max_token_attempts) return verdict;
  }
}

/// Returns a verdict if there is no way.
std::optional<Mover::Verdict> Mover::choose_way(const Job& job, Way& way) {
  using enum Verdict::Next;
  if (ways_.empty()) return Verdict{fall_back, no_rdma("there is no RDMA device")};
  const auto session = ways_.extensions().session(job.deadline);
  if (session) proven_ = true;
  const auto chosen = ways_.choose(session);
  if (!chosen) return Verdict{session || ways_.extensions().absent() ? fall_back : again_after_fault, no_transport()};
  way = *chosen;
  if (const auto why = ways_.connect(way, job.deadline)) return Verdict{again_after_fault, *why};
  if (way.session) return std::nullopt;
  if (!proven_ && job.direction() == Direction::put && !job.request.query.contains("uploadId")) {
    return Verdict{fall_back, no_rdma("the endpoint's support is not proven")};
  }
  return std::nullopt;
}

Request Mover::with_token(const Job& job, const Way& way, Window& window) {
  Request request = job.request;
  Token token = way.token(window.segment(), job.direction());
  if (!way.session) {
    request.headers.set(token_header, encode_text_token(token));
    return request;
  }
  if (token.direction == Direction::put) {
    token.content_md5 = from_base64(request.headers.get("content-md5").value_or("")).value_or("");
    request.headers.set("Content-MD5", put_guard);
  }
  request.headers.set(token_header, encode_ow1_token(token));
  request.headers.set(instance_header, way.session->instance);
  window.set_fence([this, session = way.session, sequence = token.sequence] {
    return ways_.extensions().fence(*session, sequence);
  });
  return request;
}

Mover::Verdict Mover::attempt(const Job& job, bool may_use_standing) {
  using enum Verdict::Next;
  Way way;
  std::optional<Window> window;
  try {
    if (const auto verdict = choose_way(job, way)) return *verdict;
    const Path& path = *way.path;
    window.emplace(path, job.window, job.direction(), may_use_standing ? standing_.find(job.window, path) : nullptr);

    Response response = requester_.send(with_token(job, way, *window), "", job.deadline);
    const Outcome outcome = outcome_of(response);
    if (response.headers.has(reply_header) && outcome != Outcome::invalid) proven_ = true;
    if (outcome == Outcome::rdma) {
      if (const auto count = bytes_moved(job.request, job.window.size(), response, !response.body->at_end())) {
        window->release();
        return {.next = done, .moved = {response.status, std::move(response.headers), *count, true}};
      }
    }
    if (window->revoked() && !typed_error_of(response))
      return {renew, Failure("the buffer's registration was revoked")};
    if (!way.session && leaves_window_open(job.direction(), response)) window->release();
    window.reset();  // Before an in-band body fills the buffer.
    return judge(job, way, std::move(response));
  } catch (const verbs::Error& error) {
    return {fall_back, no_rdma(error.what())};
  } catch (const Failure& failure) {
    if (failure.kind != Failure::Kind::lost) throw;
    return {again_after_fault, failure};
  }
}

/// Decides what follows any response but a consistent success.
Mover::Verdict Mover::judge(const Job& job, const Way& way, Response response) {
  using enum Verdict::Next;
  const bool is_get = job.direction() == Direction::get;
  if (const auto code = way.session ? typed_error_of(response) : std::nullopt) {
    const Failure why = no_rdma(std::string("the server refused the token: ") + control::EnumNameErrorCode(*code));
    return {ways_.recover(way, *code) ? renew : fall_back, why};
  }
  const Outcome outcome = outcome_of(response);
  if (outcome == Outcome::declined || outcome == Outcome::ignored) {
    const Failure why = no_rdma(outcome == Outcome::declined ? "the server declined" : "the server ignored the token");
    if (outcome == Outcome::declined) ways_.note_decline(way);
    if (is_get && response.status == 304) require_ok(response);
    if (!is_get || !response.ok()) return {fall_back, why};
    if (!options_.fallback && !response.body->at_end())
      return {fall_back, why};  // An empty payload is exempt (FALL-3).
    return {.next = done, .moved = receive(job, std::move(response))};
  }
  if (response.ok())
    return {again_after_fault, Failure("the server's reply is not valid, or does not fit the request")};

  const Failure why = failure_from(response.status, response.body->text(max_document_bytes));
  if (outcome == Outcome::busy || (outcome == Outcome::refused && is_retryable(why))) return {again, why};
  if (way.session && !is_get && is_guard_refusal(response))
    return {fall_back, no_rdma("the PUT reached a server that does not know ow1 tokens")};
  if (outcome == Outcome::refused) throw why;
  ways_.note_error(way);
  return {again_after_fault, why};
}

}  // namespace b
