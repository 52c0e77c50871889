// Sending a control request that carries a token, with retries and failover (spec/batch.md).
#pragma once

#include "client/attempts.hpp"

namespace objwire::client {

/// One attempt, for a window that has a session. To keep the window open, it takes it.
using Ask = std::function<Result<void>(std::unique_ptr<Window>& window)>;

/// Fails as `declined` if the server lacks the feature, or will not use it for this request.
Result<void> petition(Job& job, bool Extensions::* feature, const Buffer& buffer, const Ask& ask);

/// Refuses a list that a request cannot hold.
Result<void> validate(const std::vector<ObjectVersion>& objects);

/// The room in a message for objects and reads. The rest is for the token.
inline constexpr std::size_t kMessageRoom = protocol::kMaxControlSize - 2048;

}  // namespace objwire::client
