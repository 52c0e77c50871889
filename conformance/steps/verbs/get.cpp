#include <algorithm>

#include "steps/transfer.hpp"
#include "wire/s3.hpp"

namespace objwire::run {
namespace {

struct GetStep final : TransferStep {
  PendingRequest::Kind kind() const override { return PendingRequest::Kind::get; }

  void add_needs(Needs& needs, DryRun& so_far) const override {
    TransferStep::add_needs(needs, so_far);
    add_transfer(needs, so_far, selected_length(so_far));
    needs.gets = true;
    if (!range) so_far.has_get_without_range = true;
    if (!range && (window.slack < 0 || part != 0)) needs.unranged_get = true;

    using Feature = S3Feature::Kind;
    std::set<S3Feature>& features = needs.s3_features;
    if (range || !range_header.empty() || so_far.vector.part_size) features.insert({Feature::range});
    if (range_header.starts_with("bytes=-")) features.insert({Feature::suffix_range});
    if (part != 0) features.insert({Feature::part_number});
    if (part != 0 && !so_far.parts[object.key].contains(part)) features.insert({Feature::part_number_check});
    if (has_if_match()) features.insert({Feature::get_if_match});
    if (has_if_none_match()) features.insert({Feature::get_if_none_match});
  }

  std::uint64_t selected_length(const DryRun& so_far) const {
    if (range) return std::min(so_far.object_size, range->bytes.length);
    if (const auto bytes = wire::parse_range(range_header))
      return bytes->resolve(so_far.object_size).value_or(wire::Span{}).length;
    return part != 0 && so_far.largest_part > 0 ? so_far.largest_part : so_far.object_size;
  }

  trace::Request http_request(CaseRunner& runner, const std::string& key) const override {
    return request_parts(runner, key).request();
  }
};

}  // namespace

Verb get_verb() {
  return make_verb<GetStep>("get", Roles::all,
                            "Reads an object: a token GET from the runner, or a call to the adapter's `get`.");
}

}  // namespace objwire::run
