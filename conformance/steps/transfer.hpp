// What get, put and request have in common. transfer_server.cpp sends one to a server, and transfer_client.cpp has an
// adapter make it.
#pragma once

#include "steps/payload.hpp"
#include "steps/step.hpp"
#include "vector/token.hpp"

namespace objwire::run {

struct RangeSpec {
  static constexpr std::string_view table = "Range";

  trace::Call::Range bytes;

  void declare(Fields& fields);
};

/// An S3 request, while its target is still in pieces.
struct RequestParts {
  std::string method;
  std::string bucket;
  std::string key;
  std::map<std::string, std::string> query;
  trace::Headers headers;

  trace::Request request() const;
};

struct TransferStep : RequestStep {
  PayloadSpec object;
  unsigned part = 0;
  std::string version;
  std::string if_match;
  std::string if_none_match;
  vector::WindowSpec window;

  // How an adapter is called.
  std::optional<RangeSpec> range;
  bool deadline = false;
  bool verify = false;

  // How the runner sends it, as a client.
  std::string range_header;
  bool plain = false;
  bool twin = false;
  bool empty_hash = false;
  bool upper_case_headers = false;
  bool keep_alive = false;
  std::map<std::string, std::string> query;
  bool missing_bucket = false;
  bool missing_upload = false;
  bool wrong_checksum = false;
  bool presigned = false;
  bool second_credential = false;
  bool other_node = false;
  bool decoy = false;
  std::optional<std::uint64_t> body;
  vector::TokenSpec token;

  void declare(Fields& fields) override;
  void add_needs(Needs& needs, DryRun& so_far) const override;
  std::string object_key(unsigned copy) const override { return object.key_of(copy); }
  void send(ServerCase& runner, PendingRequest& pending) const override;
  void call(ClientCase& runner, PendingRequest& pending) const override;
  std::vector<std::string> usual_server_outcomes() const override;

  /// The request, before it has a payload, a token or a signature.
  virtual trace::Request http_request(CaseRunner& runner, const std::string& key) const = 0;
  /// Whether it creates or aborts a multipart upload, which leaves the object as it is.
  virtual bool only_manages_upload() const { return false; }
  virtual bool completes_upload() const { return false; }

  bool is_put() const { return kind() == PendingRequest::Kind::put; }
  /// The step's headers, with the conditions that name other steps.
  trace::Headers headers(CaseRunner& runner) const;

 protected:
  /// A GET with the step's headers and query.
  RequestParts request_parts(CaseRunner& runner, const std::string& key) const;
  std::string upload_id(CaseRunner& runner, const std::string& key) const;

  bool has_if_match() const { return !if_match.empty() || object.headers.has("if-match"); }
  bool has_if_none_match() const { return !if_none_match.empty() || object.headers.has("if-none-match"); }
  /// Notes that the step moves this many bytes.
  void add_transfer(Needs& needs, const DryRun& so_far, std::uint64_t length) const;
};

}  // namespace objwire::run
