#include "client/admission.hpp"

#include <fmt/core.h>

namespace b {
namespace {

/// An attempt that did not succeed.
struct Setback {
  /// `renew` is for a token, a session or a connection that is stale. A new one needs no pause.
  enum class Next { renew, again, give_up };
  Next next;
  Failure why;
};
using enum Setback::Next;

Setback judge(Ways& ways, const Way& way, const ControlAnswer& answer) {
  if (const auto* error = answer.body.AsError()) {
    const Failure why = no_rdma(
        fmt::format("the server refused the request: {}: {}", control::EnumNameErrorCode(error->code), error->message));
    if (ways.recover(way, error->code)) return {error->code == ErrorCode::busy ? again : renew, why};
    if (error->code != ErrorCode::other && error->code != ErrorCode::unreachable) return {give_up, why};
    ways.note_error(way);
    return {again, why};
  }
  if (answer.status == 403) throw Failure(Failure::Kind::failed, "the server refused the credential", answer.status);
  const auto what = fmt::format("the server's answer, with status {}, does not fit the request", answer.status);
  if (answer.status == 200 || is_passing_failure(answer.status)) return {again, Failure(what)};
  return {give_up, no_rdma(what)};  // As from an older server of a pool.
}

std::optional<Setback> try_once(Ways& ways, const std::string& feature, const Deadline& deadline,
                                const Attempt& attempt) try {
  if (ways.empty()) return Setback{give_up, no_rdma("there is no RDMA device")};
  const auto session = ways.extensions().session(deadline);
  if (!session && !ways.extensions().absent()) return Setback{again, Failure("Hello failed")};
  if (!session || !session->features.contains(feature))  // HEL-2
    return Setback{give_up, no_rdma("the server does not offer " + feature)};
  auto way = ways.choose(session);
  if (!way || !way->session) return Setback{give_up, no_transport()};
  if (const auto why = ways.connect(*way, deadline)) return Setback{again, *why};
  const auto answer = attempt(*way);
  return answer ? std::optional(judge(ways, *way, *answer)) : std::nullopt;
} catch (const verbs::Error& error) {
  return Setback{give_up, no_rdma(error.what())};
} catch (const Failure& failure) {
  if (failure.kind != Failure::Kind::lost) throw;
  return Setback{again, failure};
}

}  // namespace

std::optional<Failure> seek_admission(Ways& ways, const std::string& feature, const Deadline& deadline,
                                      const Attempt& attempt) {
  Retry retry = ways.retry(deadline);
  for (int attempts = 1;; ++attempts) {
    const auto setback = try_once(ways, feature, deadline, attempt);
    if (!setback) return std::nullopt;
    deadline.check();
    if (setback->next == give_up || attempts == Ways::max_token_attempts) return setback->why;
    if (setback->next == again && !retry.again()) return setback->why;
  }
}

}  // namespace b
