#include "steps/payload.hpp"

namespace objwire::run {

void PayloadSpec::declare(vector::Fields& fields) {
  fields.shared("Payload fields", [&] {
    fields.add("key", key, "The object's key.").not_empty();
    fields.add("key_per_copy", key_per_copy, "The number of the step's copy is appended to the key.");
    fields.add("size", size, "The payload's length. By default that is the case's size.")
        .at_most(vector::largest_payload);
    fields.add("headers", headers, "More request headers.");
    fields.choice("checksum", checksum, {"crc32", "crc32c", "crc64nvme", "sha1", "sha256", "md5"},
                  "The kind of checksum that goes with the payload.");
    fields.choice("encryption", encryption, {"none", "customer-key", "server-key"},
                  "It has the headers of SSE-C or SSE-S3.");
    fields.add("retained", retained, "It has the headers that lock the object for two minutes.");
  });
}

void PayloadSpec::add_needs(Needs& needs, DryRun& so_far) const {
  if (!checksum.empty()) needs.s3_features.insert({S3Feature::Kind::checksum, checksum});
  if (key.find('\0') != std::string::npos) needs.key_with_nul = true;
  if (key.ends_with('/')) needs.s3_features.insert({S3Feature::Kind::key_with_final_slash});
  if (size == 0U) so_far.has_empty_object = true;
  if (encryption == Encryption::customer_key) needs.s3_features.insert({S3Feature::Kind::customer_key});
  if (encryption == Encryption::server_key) needs.s3_features.insert({S3Feature::Kind::server_key});
}

trace::Headers PayloadSpec::all_headers() const {
  trace::Headers all = headers;
  for (const trace::Headers& more : {encryption_headers(encryption), retained ? retention_headers() : trace::Headers()})
    all.fields.insert(all.fields.end(), more.fields.begin(), more.fields.end());
  return all;
}

}  // namespace objwire::run
