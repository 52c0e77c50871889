#include "bindings/cuobject/reply.hpp"

#include <fmt/core.h>

#include "wire/s3.hpp"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

std::optional<std::string> range_inconsistency(const trace::Request& request, const trace::Response& response,
                                               std::uint64_t count) {
  const auto asked = parse_range(request.headers.get("range").value_or(""));
  if (response.status != 206) {
    const bool whole = !asked || asked->resolve(count) == Span{0, count} || (count == 0 && !asked->first.value_or(0));
    return whole ? std::nullopt : std::optional(fmt::format("status {} answers a range", response.status));
  }
  const auto given = parse_content_range(response.headers.get("content-range").value_or(""));
  if (!given) return "status 206 has no valid Content-Range";
  if (given->span.length != count) return fmt::format("the count {} contradicts the Content-Range", count);
  if (!asked) return std::nullopt;
  const auto span = asked->resolve(given->total);
  if (span && span->offset == given->span.offset && span->end() >= given->span.end()) return std::nullopt;
  return "the Content-Range is not of the range that was asked for";
}

}  // namespace

std::string_view name(Outcome outcome) {
  static constexpr std::string_view names[] = {"declined", "rdma",    "invalid", "ignored",
                                               "busy",     "refused", "failed",  "lost"};
  return names[static_cast<int>(outcome)];
}

std::optional<unsigned> reply_of(const trace::Response& response) {
  const auto value = response.headers.get(reply_header);
  for (const unsigned reply : {200, 204, 206, 501}) {
    if (value == std::to_string(reply)) return reply;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> count_of(const trace::Response& response) {
  return parse_decimal(response.headers.get(count_header).value_or(""));
}

void set_count(trace::Response& response, std::uint64_t count) {
  response.headers.set(count_header, std::to_string(count));
}

bool is_rdma_header(std::string_view name) { return name.starts_with("x-amz-rdma-"); }

bool has_reply(const std::optional<trace::Response>& response) {
  return response && response->headers.has(reply_header);
}

bool has_success_reply(const trace::Response& response) { return reply_of(response).value_or(501) != 501; }

Outcome outcome_of(const std::optional<trace::Response>& response) {
  if (!response) return Outcome::lost;
  if (reply_of(*response) == 501U || (response->status == 501 && !has_reply(response))) return Outcome::declined;
  if (response->ok()) {
    return has_success_reply(*response) ? Outcome::rdma : has_reply(response) ? Outcome::invalid : Outcome::ignored;
  }
  if (response->status == 503) return Outcome::busy;
  return response->status >= 300 && response->status < 500 ? Outcome::refused : Outcome::failed;
}

std::string_view decline_variant(const trace::Response& response, bool is_get) {
  if (!response.headers.has(reply_header)) return response.ok() ? "ignored" : "status-only";
  if (is_get) return response.status < 400 ? "in-band" : "error-and-reply";
  return response.status == 501 ? "status-and-reply" : "reply-only";
}

std::optional<std::string> inconsistency(const trace::Request& request, std::uint64_t window_size,
                                         const trace::Response& response) {
  const auto count = count_of(response);
  if (const auto text = response.headers.get(count_header); text && !count) {
    return fmt::format("the count \"{}\" is invalid", printable(*text, 40));
  }
  if (request.method != "GET") {
    if (!count || count == window_size) return std::nullopt;
    return fmt::format("the count {} differs from the token's size {}", *count, window_size);
  }
  if (!count) return "it has no count";
  if (*count > window_size) return fmt::format("the count {} exceeds the window of {}", *count, window_size);
  if (!response.body.empty()) return fmt::format("it has a body of {} bytes", response.body.size());
  return range_inconsistency(request, response, *count);
}

bool leaves_in_doubt(const trace::Request& request, std::uint64_t window_size,
                     const std::optional<trace::Response>& response) {
  switch (outcome_of(response)) {
    case Outcome::rdma: return inconsistency(request, window_size, *response).has_value();
    case Outcome::declined:
    case Outcome::ignored: return false;
    case Outcome::refused: {
      const unsigned status = response->status;
      const bool untouched_get = request.method == "GET" && (status == 304 || status == 412 || status == 416);
      return status != 403 && status != 404 && !untouched_get;
    }
    default: return true;
  }
}

}  // namespace objwire::wire
