// One request and its response.
#pragma once

#include "http/connection.hpp"
#include "protocol/aws_chunked.hpp"
#include "protocol/checksums.hpp"
#include "protocol/xml.hpp"
#include "server/service.hpp"
#include "transfer/server/transfer.hpp"

namespace objwire::server {

/// What a client is told of an error. Local paths and the like stay in the record.
Error visible_error(const Error& error);

class Exchange {
 public:
  Exchange(Service& shared, http::Connection& connection, RequestHead head, std::string peer);

  Service& service;
  RequestHead request;
  protocol::Target target;
  ObjectName name;
  protocol::Claim claim;  ///< Verified, by the time that an operation runs.
  Account account;
  std::string body;  ///< For an operation that takes no payload.
  Headers reply;     ///< For the response, whatever its status.
  RequestRecord record;
  std::function<void()> on_authenticated;

  /// The store as this request sees it. It is set by the time that an operation on objects or buckets runs.
  std::shared_ptr<Storage> view;

  Storage& storage() const { return *view; }
  /// Tells the store about this request.
  Result<std::shared_ptr<Storage>> storage_for(const std::string& operation, const std::string& version_id) const;
  /// Fails with 404 for a version other than the current one, unless the store keeps versions.
  Result<void> check_version(const std::optional<std::string>& version) const;
  Requester requester() const { return {claim.access_key, account.allowed_addresses}; }
  /// The request's transfer, or null if it has no token.
  Result<std::unique_ptr<Transfer>> admit(Direction direction) {
    return Transfer::admit(service, requester(), request.headers, direction, reply);
  }
  std::optional<std::string> header(std::string_view key) const { return find_header(request.headers, key); }
  /// A numeric query parameter, cut down to `limit`, or `absent`. Fails with 400.
  Result<std::uint64_t> number(const char* parameter, std::uint64_t absent, std::uint64_t limit) const;
  bool has_body() const { return connection_.body_length() != 0; }
  /// Fails with 411 unless the head says where the body ends.
  Result<void> expect_framed_body();
  /// Fails with 403.
  Result<void> authorize(const std::string& operation, const ObjectName& object) const;

  /// Passes on the decoded body, of at most `limit` bytes. Adds the signed hash and any trailers to `check` as claims.
  Result<void> read_body(std::uint64_t limit, protocol::PayloadCheck& check, const protocol::ByteSink& sink);

  Result<void> respond(int status, std::string_view content = "", const char* type = nullptr);
  Result<void> respond(const protocol::Xml& document) { return respond(200, document.to_string(), "application/xml"); }
  /// Sends bytes of an object in band.
  Result<void> respond(int status, ObjectReader& reader, Range range);
  /// Does nothing more than record it if the response has started.
  void respond(const Error& error);

  /// Whether the response is whole, and another request may follow.
  bool keeps_connection() const { return keep_; }

 private:
  Result<void> read_raw_body(const protocol::ByteSink& sink);
  Result<void> send_head(int status, std::uint64_t length, std::string_view content);

  http::Connection& connection_;
  bool keep_ = false;
};

}  // namespace objwire::server
