#include "steps/transfer.hpp"

#include <algorithm>

#include "steps/case_runner.hpp"

namespace objwire::run {

void RangeSpec::declare(Fields& fields) {
  fields.add("offset", bytes.offset, "The first byte of the object to read.");
  fields.add("length", bytes.length, "How many bytes to read.").required();
}

trace::Request RequestParts::request() const { return {method, wire::make_target(bucket, key, query), headers}; }

void TransferStep::declare(Fields& fields) {
  object.declare(fields);
  fields.shared("Transfer fields", [&] {
    fields.add("part", part, "The part number.");
    fields.label("version", version, "The `store` whose version is asked for.");
    fields.label("if_match", if_match, "The `store` whose ETag goes into `If-Match`.");
    fields.label("if_none_match", if_none_match, "The `store` whose ETag goes into `If-None-Match`.");
    fields.object("window", window, "The memory that the payload moves to or from.");

    fields.object("range", range, "The bytes that the client is asked to read.").only(Roles::client_and_pair);
    fields
        .add("deadline", deadline,
             "The call gets 600 ms if the adapter can set a deadline, and otherwise its own time-out.")
        .only(Roles::client_and_pair);
    fields.add("verify", verify, "A `get` asks the client to check the object against its stored checksum.")
        .only(Roles::client_and_pair);

    fields.add("range", range_header, "The value of the `Range` header.").only(Roles::server);
    fields.add("plain", plain, "It carries no token.").only(Roles::server);
    fields
        .add("twin", twin,
             "The same PUT is first sent over HTTP, to learn what this server does with its checksum, "
             "condition or metadata.")
        .only(Roles::server);
    fields.add("empty_hash", empty_hash, "The payload hash is that of an empty body.").only(Roles::server);
    fields.add("upper_case_headers", upper_case_headers, "Header names are sent in upper case.").only(Roles::server);
    fields.add("keep_alive", keep_alive, "It shares an HTTP connection with other such steps.").only(Roles::server);
    fields.add("query", query, "More query parameters.").only(Roles::server);
    fields.add("missing_bucket", missing_bucket, "It names a bucket that does not exist.").only(Roles::server);
    fields.add("missing_upload", missing_upload, "It names an upload that does not exist.").only(Roles::server);
    fields.add("wrong_checksum", wrong_checksum, "Its checksum is that of other bytes.").only(Roles::server);
    fields.add("presigned", presigned, "Its signature is in the query, as in a presigned URL.").only(Roles::server);
    fields.add("second_credential", second_credential, "A second user signs it.").only(Roles::server);
    fields.add("other_node", other_node, "It goes to another `--endpoint` than the first.").only(Roles::server);
    fields.add("decoy", decoy, "Unsigned headers of other dialects name a second window.").only(Roles::server);
    fields.add("body", body, "A PUT has an HTTP body of this length beside its token.")
        .only(Roles::server)
        .at_most(vector::largest_payload);
  });
  token.declare(fields);
}

void TransferStep::add_needs(Needs& needs, DryRun& so_far) const {
  RequestStep::add_needs(needs, so_far);
  object.add_needs(needs, so_far);
  needs.add_window(window);

  if (range) needs.capabilities.insert("range");
  if (part != 0) needs.capabilities.insert("part_number");
  if (!version.empty()) needs.capabilities.insert("version_id");
  if (!object.headers.fields.empty() || has_if_match() || has_if_none_match()) needs.capabilities.insert("headers");
  if (!object.checksum.empty()) needs.capabilities.insert("checksum:" + object.checksum);

  if (!object.checksum.empty() && wrong_checksum) {
    needs.s3_features.insert({S3Feature::Kind::checksum_check, object.checksum});
    if (part != 0) needs.s3_features.insert({S3Feature::Kind::part_checksum_check, object.checksum});
  }
  if (object.encryption != Encryption::none) needs.capabilities.insert("encryption");
  if (object.retained) needs.capabilities.insert("retention");
  if (presigned) needs.s3_features.insert({S3Feature::Kind::presigned_url});
  if (second_credential) needs.s3_features.insert({S3Feature::Kind::second_credential});
  if (other_node) needs.lab.push_back({LabNeed::Kind::other_node});
  if (decoy) needs.lab.insert(needs.lab.end(), {{LabNeed::Kind::nic_controls}, {LabNeed::Kind::core_dialect}});
  if (missing_upload) needs.s3_features.insert({S3Feature::Kind::upload_check});
}

void TransferStep::add_transfer(Needs& needs, const DryRun& so_far, std::uint64_t length) const {
  if (plain) return;
  const std::uint64_t per_request = std::min(length, so_far.vector.part_size.value_or(length));
  needs.largest_transfer = std::max(needs.largest_transfer, per_request);
}

std::vector<std::string> TransferStep::usual_server_outcomes() const {
  if (plain) return {"any"};
  return transfer_outcomes(window);
}

trace::Headers TransferStep::headers(CaseRunner& runner) const {
  trace::Headers all = object.all_headers();
  if (!if_match.empty()) all.set("if-match", runner.etag_of(if_match));
  if (!if_none_match.empty()) all.set("if-none-match", runner.etag_of(if_none_match));
  return all;
}

RequestParts TransferStep::request_parts(CaseRunner& runner, const std::string& key) const {
  const Lab& lab = runner.lab();
  RequestParts parts{"GET", missing_bucket ? lab.prefix + "-absent" : runner.bucket(), key, query, headers(runner)};
  if (!range_header.empty()) parts.headers.set("Range", range_header);
  if (part != 0) parts.query["partNumber"] = std::to_string(part);
  if (!version.empty()) parts.query["versionId"] = runner.version_of(version, key);
  return parts;
}

std::string TransferStep::upload_id(CaseRunner& runner, const std::string& key) const {
  return missing_upload ? "no-such-upload" : runner.upstream().upload(key).id;
}

}  // namespace objwire::run
