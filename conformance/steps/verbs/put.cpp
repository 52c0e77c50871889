#include <algorithm>

#include "steps/transfer.hpp"

namespace objwire::run {
namespace {

struct PutStep final : TransferStep {
  PendingRequest::Kind kind() const override { return PendingRequest::Kind::put; }

  void add_needs(Needs& needs, DryRun& so_far) const override {
    TransferStep::add_needs(needs, so_far);
    const std::uint64_t length = object.size.value_or(so_far.size);
    add_transfer(needs, so_far, length);
    needs.puts = true;

    using Feature = S3Feature::Kind;
    std::set<S3Feature>& features = needs.s3_features;
    if (so_far.vector.part_size) features.insert({Feature::multipart_upload});
    if (has_if_match()) features.insert({Feature::put_if_match});
    if (has_if_none_match()) features.insert({Feature::put_if_none_match});
    if (missing_bucket) features.insert({Feature::bucket_check});

    if (part == 0) {
      so_far.object_size = std::max(so_far.object_size, length);
      return;
    }
    so_far.object_size += length;
    so_far.largest_part = std::max(so_far.largest_part, length);
    const bool sent_before = !so_far.parts[object.key].insert(part).second;
    // A part that is sent again and fails, as many vectors intend, replaces nothing.
    const bool succeeds = window.flaw == vector::WindowSpec::Flaw::none && !so_far.vector.expect.contains(label);
    if (sent_before && succeeds) features.insert({Feature::replaced_part});
  }

  trace::Request http_request(CaseRunner& runner, const std::string& key) const override {
    RequestParts parts = request_parts(runner, key);
    parts.method = "PUT";
    if (part != 0) parts.query["uploadId"] = upload_id(runner, key);
    return parts.request();
  }
};

}  // namespace

Verb put_verb() {
  return make_verb<PutStep>(
      "put", Roles::all, "Writes an object or a part: a token PUT from the runner, or a call to the adapter's `put`.");
}

}  // namespace objwire::run
