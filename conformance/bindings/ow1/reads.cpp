#include "bindings/ow1/reads.hpp"

#include <algorithm>
#include <bit>

namespace objwire::wire {

static_assert(std::endian::native == std::endian::little && sizeof(Entry) == RingLayout::entry_size,
              "entries and completions are copied to and from a ring as they lie in memory");

Sizes sizes_of(const States& states) {
  Sizes sizes;
  for (const auto& state : states) sizes.push_back(state->status == 200 ? std::optional(state->size) : std::nullopt);
  return sizes;
}

bool has_destination(const trace::Read& read, std::uint64_t window_size) {
  return read.length > 0 && read.length <= longest_read && read.at <= window_size &&
         read.length <= window_size - read.at;
}

std::vector<Span> joined(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::offset);
  std::vector<Span> runs;
  for (const Span& span : spans) {
    if (runs.empty() || runs.back().end() < span.offset) runs.push_back(span);
    runs.back().length = std::max(runs.back().end(), span.end()) - runs.back().offset;
  }
  return runs;
}

ReadStatus due_status(const trace::Read& read, const Sizes& sizes, std::uint64_t window_size) {
  if (read.object >= sizes.size() || !has_destination(read, window_size)) return ReadStatus::invalid;
  const auto& size = sizes[read.object];
  if (!size) return ReadStatus::no_object;
  return read.offset <= *size && read.length <= *size - read.offset ? ReadStatus::ok : ReadStatus::out_of_range;
}

trace::Read from_message(const control::Read& read) { return {read.offset(), read.at(), read.length(), read.object()}; }
control::Read to_message(const trace::Read& read) { return {read.offset, read.at, read.length, read.object}; }

Objects to_message(const std::vector<trace::ObjectName>& objects) {
  Objects list;
  for (const auto& [bucket, key, version_id, if_match] : objects)
    list.push_back(std::make_unique<control::ObjectT>(control::ObjectT{{}, bucket, key, version_id, if_match}));
  return list;
}

trace::Request get_request(const control::ObjectT& object) {
  std::map<std::string, std::string> query;
  if (!object.version_id.empty()) query["versionId"] = object.version_id;
  trace::Request request{"GET", make_target(object.bucket, object.key, query)};
  if (!object.if_match.empty()) request.headers.add("If-Match", object.if_match);
  return request;
}

std::optional<Reading> reading_in(const control::BodyUnion& request) {
  if (const auto* batch = request.AsReadBatch()) return Reading{batch->session, batch->token, batch->objects};
  if (const auto* open = request.AsOpenQueue()) return Reading{open->session, open->token, open->objects};
  return std::nullopt;
}

const States* fitting_states(const control::BodyUnion& request, const control::BodyUnion& answer) {
  const auto* batch = request.AsReadBatch();
  if (const auto* done = answer.AsBatchDone(); done != nullptr && batch != nullptr) {
    const bool fits = done->objects.size() == batch->objects.size() && done->statuses.size() == batch->reads.size();
    return fits ? &done->objects : nullptr;
  }
  const auto* open = request.AsOpenQueue();
  const auto* opened = answer.AsQueueOpened();
  const bool fits = open != nullptr && opened != nullptr && opened->objects.size() == open->objects.size() &&
                    opened->lifetime_ms <= open->lifetime_ms;
  return fits ? &opened->objects : nullptr;
}

std::optional<ReadStatus> status_in(std::uint64_t completion, std::uint64_t ticket) {
  if (completion / 256 != ticket || completion % 256 == 0) return std::nullopt;
  return static_cast<ReadStatus>(completion % 256);
}

std::string describe(ReadStatus status) {
  return status > ReadStatus::MAX ? std::to_string(static_cast<unsigned>(status)) : EnumNameReadStatus(status);
}

}  // namespace objwire::wire
