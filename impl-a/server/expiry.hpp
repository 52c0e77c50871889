// Ending multipart uploads that their clients have abandoned.
#pragma once

#include "server/service.hpp"

namespace objwire::server {

/// Aborts each upload that has had no new part for ServerConfig::upload_expiry. Returns when the server drains.
void expire_uploads(Service& service);

}  // namespace objwire::server
