#include "model/reads.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"

namespace objwire::judge {

std::optional<Content> Catalogue::bytes_of(const trace::Read& read) const {
  const auto& content = contents.at(read.object);
  return content ? std::optional(content->slice(read.offset, read.length)) : std::nullopt;
}

std::optional<std::string> wrong_status(const Model& model, const View& request, const Catalogue& catalogue,
                                        const trace::Read& read, ReadStatus due, ReadStatus status, trace::Stamp when) {
  if (status == due || (due == ReadStatus::ok && status == ReadStatus::failed)) return std::nullopt;
  if (due == ReadStatus::ok && status == ReadStatus::changed) {
    if (model.history.contended(catalogue.names.at(read.object)->key, request.x.sent, when)) return std::nullopt;
    return "has the status changed, though nothing had replaced or deleted its object";
  }
  return fmt::format("has the status {}, but should have {}", wire::describe(status), wire::describe(due));
}

bool covers(const std::vector<Span>& runs, const Span& span) {
  const auto next = std::ranges::upper_bound(runs, span.offset, {}, &Span::offset);
  return next != runs.begin() && span.end() <= std::prev(next)->end();
}

std::optional<std::uint64_t> change_outside(const Content& seen, const Content& before, std::vector<Span> spans) {
  spans.push_back({before.size(), 0});
  std::uint64_t from = 0;
  for (const Span& run : wire::joined(std::move(spans))) {
    const std::uint64_t gap = run.offset - from;
    if (const auto at = first_difference(seen.slice(from, gap), before.slice(from, gap))) return from + *at;
    from = run.end();
  }
  return std::nullopt;
}

std::string describe_change(const Content& seen, const Content& before, std::uint64_t at) {
  return describe_difference(seen.slice(at, 1), before.slice(at, 1), static_cast<std::int64_t>(at));
}

std::string describe(const trace::Read& read, std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {} ({} bytes from offset {} of object {}, to byte {})", noun, number, read.length, read.offset,
                     read.object, read.at);
}

}  // namespace objwire::judge
