// From a step's words to the objects and reads of a batch or a queue.
#include "bindings/ow1/reads.hpp"
#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

using vector::Step;

constexpr std::uint64_t queue_window = 256 << 10;
constexpr std::uint64_t largest_window = 64 << 20;

std::uint64_t extent_of(const std::vector<trace::Read>& reads) {
  std::uint64_t extent = 1;
  for (const trace::Read& read : reads) {
    if (wire::has_destination(read, largest_window)) extent = std::max(extent, wire::destination(read).end());
  }
  return extent;
}

}  // namespace

std::vector<trace::ObjectName> CaseRunner::objects_of(const Step& step) {
  std::vector<trace::ObjectName> objects;
  for (const vector::ObjectSpec& spec : step.reading.objects) {
    const Step get{.version = spec.version, .if_match = spec.if_match};
    trace::ObjectName name{spec.missing_bucket ? lab_.prefix + "-absent" : lab_.bucket, key_prefix_ + spec.key,
                           version_of(get, key_prefix_ + spec.key), headers_of(get).get("if-match").value_or("")};
    if (spec.missing_version) name.version_id = "00000000-0000-4000-8000-000000000000";
    if (spec.path_in_bucket) {
      name.bucket += "/" + key_prefix_.substr(0, key_prefix_.size() - 1);
      name.key = spec.key;
    }
    objects.insert(objects.end(), spec.count, name);
  }
  return objects;
}

std::vector<trace::Read> CaseRunner::reads_of(const PendingRequest& flight,
                                              const std::vector<trace::ObjectName>& objects) {
  const std::uint64_t seed = next_tag();
  std::vector<trace::Read> reads;
  std::uint64_t next = 0;
  for (const vector::ReadSpec& spec : flight.step->reading.reads) {
    for (unsigned copy = 0; copy < spec.count; ++copy) {
      trace::Read read{.at = spec.at.value_or(next + spec.gap),
                       .length = static_cast<std::uint32_t>(spec.length),
                       .object = static_cast<std::uint32_t>(spec.object.value_or(reads.size() % objects.size()))};
      const std::uint64_t size = read.object < objects.size() ? selected_size(objects[read.object].key, {}, 0) : 0;
      const std::uint64_t places = size > read.length ? size - read.length + 1 : 1;
      read.offset = spec.offset.value_or(trace::mix(seed, std::to_string(reads.size())) % places);
      if (wire::has_destination(read, largest_window)) next = std::max(next, wire::destination(read).end());
      reads.push_back(read);
    }
  }
  // The copies of a `read` share a window, so each takes a part of its own.
  if (flight.step->verb == Step::Verb::read) {
    for (trace::Read& read : reads) read.at += flight.copy * next;
  }
  return reads;
}

std::uint64_t CaseRunner::window_size(const Step& step, const std::vector<trace::Read>& reads) {
  const auto usual = static_cast<std::int64_t>(step.verb == Step::Verb::open ? queue_window : extent_of(reads));
  return step.window.size.value_or(std::max<std::int64_t>(usual + step.window.slack, 1));
}

}  // namespace objwire::run
