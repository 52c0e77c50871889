#include "steps/needs.hpp"

#include "steps/step.hpp"

namespace objwire::run {

void Needs::add_window(const vector::WindowSpec& window) {
  constexpr std::uint64_t largest_pinned = 256 << 20;
  if (window.size > largest_pinned) lab.push_back({LabNeed::Kind::nic_controls});
  lab.push_back({LabNeed::Kind::device, window.device});
  if (window.ipv6) lab.push_back({LabNeed::Kind::ipv6_gid, window.device});
  if (window.size || window.slack != 0 || window.misalign != 0 || window.pooled || !window.reuse.empty())
    shapes_buffer = true;
  if (window.remap) capabilities.insert("remap");
  // On a real network, somebody else could have the address.
  if (window.flaw == vector::WindowSpec::Flaw::unreachable) lab.push_back({LabNeed::Kind::nic_controls});
  if (window.flaw != vector::WindowSpec::Flaw::none) breaks_transfer = true;
}

Needs needs_of(const vector::Vector& vector, std::uint64_t size) {
  Needs needs;
  DryRun so_far{vector, size};
  add_needs_of(vector.steps, needs, so_far);
  for (const auto& [key, sent] : so_far.parts) {
    if (!sent.empty() && *sent.rbegin() != sent.size()) needs.s3_features.insert({S3Feature::Kind::sparse_parts});
  }
  // No range selects an empty object.
  if (so_far.has_empty_object && so_far.has_get_without_range) needs.unranged_get = true;

  // What the steps ask of an adapter does not apply when the runner is the client.
  if (vector.role == vector::Role::server) needs.capabilities.clear();
  if (vector.forbid_fallback) needs.capabilities.insert("forbid_fallback");
  if (vector.part_size) needs.capabilities.insert("part_size");
  if (!vector.region.empty()) needs.capabilities.insert("region");
  if (vector.certificate != trace::Certificate::none) needs.capabilities.insert("https");
  if (vector.past) needs.lab.push_back({LabNeed::Kind::nic_controls});
  if (vector.bucket == vector::Bucket::versioned) needs.s3_features.insert({S3Feature::Kind::versions});
  if (vector.bucket == vector::Bucket::public_read) needs.s3_features.insert({S3Feature::Kind::public_bucket});
  if (vector.bucket == vector::Bucket::locked) needs.s3_features.insert({S3Feature::Kind::object_lock});
  needs.capabilities.insert(vector.needs.begin(), vector.needs.end());
  return needs;
}

}  // namespace objwire::run
