// How a peer wants its requests written. Traces hold them in the usual way: path-style, with x-amz-rdma-token.
#pragma once

#include <optional>
#include <string>

#include "trace/message.hpp"
#include "wire/sigv4.hpp"

namespace objwire::run {

/// The headers in which some products carry the same token.
inline constexpr std::string_view other_token_headers[] = {"x-rdma-info", "x-scal-rdma", "x-cuobj-rdma-descr"};

struct Spelling {
  std::string token_header;  // In lower case; empty for the usual one.
  std::string domain;        // With virtual hosts, what follows the bucket's name in Host.

  /// The Host of a request to a server at `authority`.
  std::string host_for(const trace::Request& request, const std::string& authority) const;
  /// The request as it is sent.
  trace::Request spelled(trace::Request request) const;
  /// A client's request, with its token in the usual header.
  trace::Request usual(trace::Request request) const;
  /// Gives the request the signature of its spelled form.
  void sign(trace::Request& request, const wire::Credentials& credentials, std::time_t now) const;
};

/// If a client's request, in the usual spelling, is of another dialect: a sentence that says so, and what to do.
std::optional<std::string> foreign_dialect(const trace::Request& request);

}  // namespace objwire::run
