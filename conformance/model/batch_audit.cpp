// What a server did to the window of a batch, and what it said of each read.
#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"

namespace objwire::judge {
namespace {

struct Item {
  trace::Read read;
  std::size_t number = 0;
  ReadStatus status = ReadStatus::none;
};

// As they were sent: a parsed message has `failed` for each unknown value.
std::vector<std::uint8_t> raw_statuses(const View& view) {
  const std::string text = view.x.response->body.str();
  const std::vector<std::uint8_t> aligned(text.begin(), text.end());
  const auto* statuses = control::GetMessage(aligned.data())->body_as_BatchDone()->statuses();
  return {statuses->Data(), statuses->Data() + statuses->size()};
}

// Returns the good reads. With no states, any read that has a destination may be one.
std::vector<Item> audit_batch_statuses(const Model& model, ReadingAudit& audit, const Control& batch,
                                       const Catalogue* catalogue) {
  const View& view = batch.view;
  const auto& reads = batch.request.body.AsReadBatch()->reads;
  const auto statuses = catalogue != nullptr ? raw_statuses(view) : std::vector<std::uint8_t>(reads.size());
  const std::uint64_t size = ow1_of(view)->size();
  std::vector<Item> good;
  for (std::size_t number = 0; number < reads.size(); ++number) {
    const Item item{wire::from_message(reads[number]), number, static_cast<ReadStatus>(statuses[number])};
    if (catalogue == nullptr) {
      if (wire::has_destination(item.read, size)) good.push_back(item);
      continue;
    }
    const ReadStatus due = wire::due_status(item.read, catalogue->sizes, size);
    if (due == ReadStatus::ok) good.push_back(item);
    if (const auto wrong = wrong_status(model, view, *catalogue, item.read, due, item.status, view.x.answered))
      audit.note(Aspect::read_status, describe(item.read, number) + " " + *wrong);
  }
  return good;
}

std::vector<Span> destinations(const std::vector<Item>& items) {
  std::vector<Span> spans;
  for (const Item& item : items) spans.push_back(wire::destination(item.read));
  return wire::joined(std::move(spans));
}

void audit_batch_operations(ReadingAudit& audit, const Control& batch, const std::vector<Span>& allowed) {
  const View& view = batch.view;
  const trace::Window& window = *view.x.window;
  const bool done = batch.answer.body.AsBatchDone() != nullptr;
  for (const Access* access : view.accesses) {
    const auto what = [&] { return describe(*access, window); };
    const auto offset = window.offset_of(access->remote);
    if (!access->write || !offset || !covers(allowed, {*offset, access->remote.length}))
      audit.note(Aspect::operation_bounds,
                 fmt::format("the server posted {}, which is not a WRITE within the destinations of serviceable reads",
                             what()),
                 access);
    if (access->posted > view.x.answered) {
      audit.note(Aspect::done_after_writes,
                 fmt::format("the server answered with {}, and then posted {}", batch.answer_in_words(), what()),
                 access);
    } else if (done && access->completed > view.x.answered) {
      audit.note(Aspect::done_after_writes, fmt::format("the server sent BatchDone before {} had completed", what()),
                 access);
    } else if (done && !access->succeeded()) {
      audit.note(Aspect::done_after_writes,
                 fmt::format("{} had failed ({}), yet the server sent BatchDone", what(), access->refusal), access);
    }
  }
}

void audit_batch_memory(ReadingAudit& audit, const View& view, const std::vector<Span>& allowed) {
  const trace::Window& window = *view.x.window;
  if (window.guard_damage)
    audit.note(Aspect::operation_bounds, "memory beside the window changed: " + *window.guard_damage);
  if (!window.before || !window.at_answer) return;
  if (const auto at = change_outside(*window.at_answer, *window.before, allowed)) {
    audit.note(Aspect::operation_bounds, "the window changed outside the destinations of serviceable reads: " +
                                             describe_change(*window.at_answer, *window.before, *at));
  }
  if (window.refill && window.at_end && *window.refill != *window.at_end)
    audit.note(Aspect::done_after_writes,
               "the window changed after BatchDone: " + describe_difference(*window.at_end, *window.refill));
}

// Where destinations overlap, a byte may be that of any of their reads.
std::optional<std::uint64_t> first_foreign_byte(const Item& item, const std::string& seen, const Catalogue& catalogue,
                                                const std::vector<Item>& good) {
  const Span own = wire::destination(item.read);
  std::vector<bool> explained(seen.size());
  for (const Item& other : good) {
    const Span span = wire::destination(other.read);
    if (!wire::overlap(own, span)) continue;
    const auto bytes = other.status == ReadStatus::ok ? catalogue.bytes_of(other.read) : std::nullopt;
    const std::string text = bytes.value_or(Content()).str();
    for (std::uint64_t at = std::max(own.offset, span.offset); at < std::min(own.end(), span.end()); ++at) {
      const std::uint64_t into = at - span.offset;
      if (into >= text.size() || text[into] == seen[at - own.offset]) explained[at - own.offset] = true;
    }
  }
  const auto found = std::find(explained.begin(), explained.end(), false);
  return found == explained.end() ? std::nullopt : std::optional<std::uint64_t>(found - explained.begin());
}

void audit_batch_bytes(const Model& model, ReadingAudit& audit, const View& view, const Catalogue& catalogue,
                       const std::vector<Item>& good) {
  const trace::Window& window = *view.x.window;
  std::vector<Span> written;
  for (const Access* access : view.accesses) {
    const auto offset = window.offset_of(access->remote);
    if (offset && access->write && access->posted < view.x.answered)
      written.push_back({*offset, access->remote.length});
  }
  written = wire::joined(std::move(written));
  for (const Item& item : good) {
    if (item.status != ReadStatus::ok) continue;
    if (model.facts.trace.has_access_log && !covers(written, wire::destination(item.read)))
      return audit.note(Aspect::read_bytes, describe(item.read, item.number) +
                                                " has the status ok, but WRITEs did not place all of its bytes");
    const auto expected = catalogue.bytes_of(item.read);
    if (!expected || !window.at_answer) continue;
    const Content seen = window.at_answer->slice(item.read.at, item.read.length);
    if (seen == *expected) continue;
    if (const auto at = first_foreign_byte(item, seen.str(), catalogue, good)) {
      return audit.note(Aspect::read_bytes,
                        fmt::format("{} is ok, but in its destination {}", describe(item.read, item.number),
                                    describe_change(seen, *expected, *at)));
    }
  }
}

// A client's window cannot be seen, but the log has a digest of each WRITE.
void audit_batch_digests(ReadingAudit& audit, const View& view, const Catalogue& catalogue, std::vector<Item> good) {
  const trace::Window& window = *view.x.window;
  std::ranges::sort(good, {}, [](const Item& item) { return item.read.at; });
  Content image;
  for (const Item& item : good) {
    const auto bytes = catalogue.bytes_of(item.read);
    if (item.status != ReadStatus::ok || !bytes || item.read.at < image.size()) return;
    image.append(Content::poison(0, item.read.at - image.size()));
    image.append(*bytes);
  }
  for (const Access* access : view.accesses) {
    if (carried(*access, window, image) == false)
      return audit.note(Aspect::read_bytes, describe(*access, window) + " carried other bytes than its reads ask for",
                        access, true);
  }
}

}  // namespace

void audit_batch(const Model& model, const Control& batch, const Catalogue* catalogue, ReadingAudit& audit) {
  const View& view = batch.view;
  const std::vector<Item> good = audit_batch_statuses(model, audit, batch, catalogue);
  const std::vector<Span> allowed = destinations(good);
  audit_batch_operations(audit, batch, allowed);
  audit_batch_memory(audit, view, allowed);
  if (!view.accesses.empty()) audit.compare(Aspect::operation_bounds);
  if (catalogue == nullptr) return;
  audit.compare(Aspect::read_status);
  if (!view.accesses.empty()) audit.compare(Aspect::done_after_writes);
  const auto is_delivered = [&](const Item& item) {
    return item.status == ReadStatus::ok && catalogue->bytes_of(item.read);
  };
  if (model.has(Evidence::memory) && std::ranges::any_of(good, is_delivered)) audit.compare(Aspect::read_bytes);
  audit_batch_bytes(model, audit, view, *catalogue, good);
  if (!view.x.window->at_answer) audit_batch_digests(audit, view, *catalogue, good);
}

}  // namespace objwire::judge
