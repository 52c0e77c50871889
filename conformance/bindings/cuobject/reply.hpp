// What a response says about a transfer: spec/operations.md and spec/replies.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/message.hpp"

namespace objwire::wire {

inline constexpr std::string_view token_header = "x-amz-rdma-token";
inline constexpr std::string_view reply_header = "x-amz-rdma-reply";
inline constexpr std::string_view count_header = "x-amz-rdma-bytes-transferred";

enum class Outcome { declined, rdma, invalid, ignored, busy, refused, failed, lost };

std::string_view name(Outcome outcome);

/// Nothing if the header is absent or invalid.
std::optional<unsigned> reply_of(const trace::Response& response);
std::optional<std::uint64_t> count_of(const trace::Response& response);
void set_count(trace::Response& response, std::uint64_t count);

/// Whether a header, named in lower case, belongs to this protocol and not to S3.
bool is_rdma_header(std::string_view name);

/// Whether there is a response with a reply, valid or not.
bool has_reply(const std::optional<trace::Response>& response);
/// Whether the reply is 200, 204 or 206, whatever the status.
bool has_success_reply(const trace::Response& response);

Outcome outcome_of(const std::optional<trace::Response>& response);

/// The name that spec/declines.md gives a response whose outcome is `declined`, or `ignored` on a GET.
std::string_view decline_variant(const trace::Response& response, bool is_get);

/// Why a response whose outcome is `rdma` is not consistent with its request and window, or nothing if it is.
std::optional<std::string> inconsistency(const trace::Request& request, std::uint64_t window_size,
                                         const trace::Response& response);

/// Whether the window is in doubt after this response: spec/memory.md.
bool leaves_in_doubt(const trace::Request& request, std::uint64_t window_size,
                     const std::optional<trace::Response>& response);

}  // namespace objwire::wire
