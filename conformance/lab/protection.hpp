// The headers that encrypt or retain an object.
#pragma once

#include "trace/message.hpp"

namespace objwire::run {

enum class Encryption { none, customer_key, server_key };

/// The customer's key is the same in every run, and is no secret.
trace::Headers encryption_headers(Encryption encryption);
/// They lock a version in governance mode for two minutes, so that even one which cannot be removed is soon free.
trace::Headers retention_headers();

}  // namespace objwire::run
