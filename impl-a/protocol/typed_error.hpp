// The errors of the extensions, and the one place that maps them to statuses.
#pragma once

#include "base/error.hpp"
#include "base/message.hpp"

namespace objwire::protocol {

/// The values are those of ErrorCode in schema/control.fbs.
enum class Code : std::uint16_t {
  other,
  malformed,
  unknown_message,
  unsupported,
  unknown_session,
  over_limit,
  busy,
  unreachable,
  spent,
  expired,
  connection_lost,
  fenced,
};

/// An S3 error with the status that the code has on an object request.
Error typed_error(Code code, std::string message);
/// The code that an error was made with; `other` for any other error.
Code code_of(const Error& error);
/// The status that the code has in a control answer.
int control_status(Code code);
/// The code as x-amz-rdma-error spells it.
std::string_view name_of(Code code);
/// From x-amz-rdma-error; `other` if that is absent or unknown.
Code code_in(const Headers& headers);

/// A Core decline.
Error decline(std::string reason);
/// Whether the response for this error carries reply 501.
bool is_decline(const Error& error);

}  // namespace objwire::protocol
