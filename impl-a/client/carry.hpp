// Carrying the payload of one object request: by RDMA if it can, with retries, failover and fallback.
#pragma once

#include "client/context.hpp"
#include "protocol/range.hpp"

namespace objwire::client {

struct Piece {
  Direction direction;
  Request request;  ///< As it would go over HTTP, less the payload (FALL-1).
  Buffer buffer;
  std::optional<Range> asked;  ///< The request's Range.
  std::string md5;             ///< The request's Content-MD5, raw.
};

struct Carried {
  ResponseHead response;
  protocol::ContentRange delivered;
  bool by_rdma = false;
  std::string checksum;  ///< Of a PUT's payload, in base64, if the client computed one.
};

/// Adds the bytes to the job's report. Whatever the result, no token can reach the buffer afterwards.
Result<Carried> carry(Job& job, const Piece& piece);

Error does_not_fit(std::uint64_t capacity);

}  // namespace objwire::client
