#include "client/carry.hpp"

#include "client/attempts.hpp"
#include "memory/access.hpp"
#include "protocol/outcome.hpp"

namespace objwire::client {
namespace {

using Next = Verdict::Next;

// An attempt by RDMA that did not end the request.
struct Setback {
  Next next;
  Error reason;
};
using Attempt = Result<std::variant<Carried, Setback>>;

Error declined(std::string reason) { return {ErrorKind::declined, std::move(reason)}; }
bool is_stop(const Error& error) { return error.kind == ErrorKind::cancelled || error.kind == ErrorKind::timed_out; }

Attempt after_error(const Error& error) {
  if (error.kind == ErrorKind::network) return Setback{Next::later, error};
  if (error.kind == ErrorKind::protocol) return Setback{Next::http, error};
  return error;
}

class Carrier {
 public:
  Carrier(Job& job, const Piece& piece)
      : job_(job), piece_(piece), get_(piece.direction == Direction::get), attempts_(job) {}

  Result<Carried> run() {
    if (piece_.buffer.size == 0) return over_http(false);
    auto result = TRY(over_rdma());
    if (auto* carried = std::get_if<Carried>(&result)) return std::move(*carried);
    const Setback& setback = std::get<Setback>(result);
    if (!config().fallback) return setback.reason;
    // A server that asks for fewer requests means those over HTTP too.
    if (setback.reason.cause() == ErrorCause::throttled) {
      if (!attempts_.retries.has_another()) return setback.reason;
      TRY(attempts_.retries.back_off(setback.reason));
    }
    note_fallback(describe(setback.reason));
    return over_http(setback.next == Next::guard_refused);
  }

 private:
  const ClientConfig& config() const { return job_.context.config; }

  void note_fallback(const std::string& reason) {
    if (job_.report.fallback_reason != reason) job_.log("using HTTP: {}", reason);
    job_.report.fallback_reason = reason;
  }

  Attempt over_rdma() {
    if (job_.rdma_ruled_out) return Setback{Next::http, *job_.rdma_ruled_out};
    while (true) {
      auto result = TRY(attempt());
      const auto* setback = std::get_if<Setback>(&result);
      if (!setback || !TRY(attempts_.go_on(setback->next, setback->reason))) return result;
    }
  }

  Attempt attempt() {
    const Credentials credentials = TRY(config().credentials());
    const auto session = job_.session(credentials);
    TRY(job_.deadline.check());
    const bool put_object = !get_ && !piece_.request.target.parameter("uploadId");
    const bool proven = session || job_.context.proven || config().assume_support || !config().fallback;
    if (put_object && !proven && job_.context.paths.size() > 0) {
      return Setback{Next::http, declined("the server has not shown that it knows RDMA tokens")};
    }
    auto opened = attempts_.open(credentials, session, piece_.buffer, piece_.direction, piece_.md5);
    if (!opened) {
      TRY(job_.deadline.check());
      return Setback{session && session->ended ? Next::new_token : Next::http, declined(describe(opened.error()))};
    }
    Window& window = **opened;
    Request request = piece_.request;
    request.work = piece_.buffer.size;
    window.add_to(request.headers);
    auto response = job_.context.remote->send(request, credentials, job_.deadline);
    if (!response) return after_error(response.error());
    return conclude(window, *response);
  }

  Attempt conclude(Window& window, Response& response) {
    const bool has_body = response.body_length() > 0;
    if (get_ && !has_body && protocol::outcome_of(response.head) == protocol::Outcome::rdma) {
      if (const auto ended = response.expect_end(); !ended) return after_error(ended.error());
    }
    Verdict verdict = read_reply(job_.context, window, piece_.direction, response.head, piece_.asked, has_body);
    if (verdict.next == Next::moved) {
      job_.report.rdma_route = window.route();
      return Carried{response.head, verdict.delivered, true};
    }
    if (verdict.inconsistent) return Setback{Next::http, {ErrorKind::protocol, verdict.reason}};
    if (!response.head.successful()) return take_error(window, verdict, response.error());
    if (verdict.ignores_tokens) {
      if (!get_ && !config().fallback) verdict.reason += ", and may have stored an empty object";
      job_.rdma_ruled_out = declined(verdict.reason);
    }
    if (verdict.next != Next::in_band) return Setback{verdict.next, declined(verdict.reason)};
    window.close();
    return take_in_band(response, verdict.reason);
  }

  Attempt take_error(const Window& window, const Verdict& verdict, const Error& error) {
    const bool refusal = verdict.next == Next::refused || verdict.next == Next::guard_refused;
    if (refusal && is_passing(error)) return Setback{Next::later, error};
    if (verdict.next == Next::refused) return error;
    if (verdict.reason.empty()) return Setback{verdict.next, error};
    const Error reason = declined(verdict.reason + ": " + describe(error));
    if (verdict.next != Next::guard_refused || window.session) return Setback{verdict.next, reason};
    if (!config().fallback) return error;
    job_.rdma_ruled_out = reason;
    return Setback{Next::http, reason};
  }

  Attempt take_in_band(Response& response, const std::string& reason) {
    // This is why the server declined, and it would fail the call with or without fallback.
    if (!piece_.asked && response.body_length() > piece_.buffer.size) return does_not_fit(piece_.buffer.size);
    auto carried = read_in_band(response, config().fallback ? piece_.buffer.size : 0);
    if (carried) {
      if (carried->delivered.range.length > 0) note_fallback(reason);
      return std::move(*carried);
    }
    if (!config().fallback && !is_stop(carried.error())) return declined(reason);
    if (carried.error().kind == ErrorKind::network) return Setback{Next::http, declined(reason)};
    return carried.error();
  }

  Result<Carried> read_in_band(Response& response, std::uint64_t capacity) {
    if (response.body_length() > capacity) {
      if (piece_.asked) TRY(protocol::locate(response.head, *response.body_length(), piece_.asked));
      return does_not_fit(capacity);
    }
    const auto read = [&](MutableBytes to) { return response.read(to); };
    const std::uint64_t count = TRY(memory::fill(memory::slice(piece_.buffer, 0, capacity), read));
    TRY(response.expect_end());
    const auto delivered = TRY(protocol::locate(response.head, count, piece_.asked));
    return Carried{response.head, delivered};
  }

  Result<Carried> over_http(bool once) {
    Request request = piece_.request;
    request.work = piece_.buffer.size;
    if (!get_) request.payload = piece_.buffer;
    Carried carried{.delivered = {{0, piece_.buffer.size}, piece_.buffer.size}};
    const auto take = [&](Response& response) -> Result<void> {
      carried.response = response.head;
      if (get_) carried = TRY(read_in_band(response, piece_.buffer.size));
      return {};
    };
    TRY(once ? job_.plain_once(request, take) : job_.plain(request, take, attempts_.retries));
    return carried;
  }

  Job& job_;
  const Piece& piece_;
  const bool get_;
  Attempts attempts_;
};

}  // namespace

Error does_not_fit(std::uint64_t capacity) {
  return {ErrorKind::invalid_argument, fmt::format("the bytes do not fit the buffer, which holds {}", capacity), 0,
          kBufferTooSmall};
}

Result<Carried> carry(Job& job, const Piece& piece) {
  Carried carried = TRY(Carrier(job, piece).run());
  (carried.by_rdma ? job.report.rdma_bytes : job.report.http_bytes) += carried.delivered.range.length;
  return carried;
}

}  // namespace objwire::client
