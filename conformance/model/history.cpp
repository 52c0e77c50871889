#include "model/history.hpp"

#include <algorithm>

#include "model/sessions.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

using State = Version::State;

// Whether the answer says that nothing was changed.
bool turned_down(const View& view) {
  return view.outcome == Outcome::refused || view.outcome == Outcome::declined || typed_error_of(view);
}

bool ignored_token(const View& view) { return view.has_token() && view.outcome == Outcome::ignored; }

}  // namespace

std::string Version::etag() const {
  if (author == nullptr || !acknowledged || !author->x.response) return "";
  const bool in_body = author->s3.operation != Operation::put_object;
  return wire::bare_etag(in_body ? wire::xml_value(author->x.response->body, "ETag")
                                 : author->answered_with("etag").value_or(""));
}

std::optional<Content> payload_of(const View& put) {
  if (!put.has_token() || (ignored_token(put) && !put.x.request.body.empty())) return wire::decoded_body(put.x.request);
  return put.x.window ? put.x.window->before : std::nullopt;
}

std::optional<Selection> select(const Version& version, const std::optional<wire::ByteRange>& range,
                                std::uint64_t part_number) {
  if (version.state != State::known) return std::nullopt;
  const std::uint64_t size = version.content.size();
  if (range) {
    const auto span = range->resolve(size);
    return span ? std::optional(Selection{&version, *span}) : std::nullopt;
  }
  if (part_number == 0 || (part_number == 1 && version.part_sizes.empty())) return Selection{&version, {0, size}};
  if (part_number > version.part_sizes.size()) return std::nullopt;
  std::uint64_t offset = 0;
  for (std::uint64_t part = 0; part + 1 < part_number; ++part) offset += version.part_sizes[part];
  return Selection{&version, {offset, version.part_sizes[part_number - 1]}};
}

History::History(const Facts& facts) : facts_(facts) {
  for (const View& view : facts.served) {
    if (turned_down(view)) continue;
    switch (view.s3.operation) {
      case Operation::put_object: add_put(view); break;
      case Operation::complete_upload: add_completion(view); break;
      case Operation::copy_object: add_copy(view); break;
      case Operation::delete_object: versions_.push_back({view.s3.key, State::absent, {}, {}, &view, view.ok()}); break;
      default: break;
    }
  }
}

void History::add_put(const View& view) {
  const auto payload = payload_of(view);
  const bool trapped = ignored_token(view) && view.x.request.body.empty();
  const bool acknowledged = view.ok() && !trapped && (!view.has_token() || view.outcome != Outcome::invalid);
  versions_.push_back(
      {view.s3.key, payload ? State::known : State::unknown, payload.value_or(Content()), {}, &view, acknowledged});
  if (trapped) versions_.push_back({view.s3.key, State::known, {}, {}, &view, false});
}

void History::add_completion(const View& view) {
  const bool succeeded = view.ok() && wire::xml_value(view.x.response->body, "Code").empty();
  Version version{view.s3.key, State::known, {}, {}, &view, succeeded};
  for (const auto& listed : wire::parse_completion(view.x.request.body)) {
    const View* part = nullptr;
    for (const View& other : facts_.served) {
      if (other.s3.operation == Operation::upload_part && other.ok() && !turned_down(other) &&
          other.s3.parameter("uploadId") == view.s3.parameter("uploadId") && other.s3.part_number() == listed.number &&
          wire::bare_etag(other.answered_with("etag").value_or("")) == wire::bare_etag(listed.etag)) {
        part = &other;
      }
    }
    const auto payload = part != nullptr && !ignored_token(*part) ? payload_of(*part) : std::nullopt;
    if (!payload) version.state = State::unknown;
    version.content.append(payload.value_or(Content()));
    version.part_sizes.push_back(payload ? payload->size() : 0);
  }
  versions_.push_back(std::move(version));
}

void History::add_copy(const View& view) {
  const std::string source = wire::percent_decode(view.asked_with("x-amz-copy-source").value_or(""));
  const auto sources = visible(source.substr(source.find('/', 1) + 1), view.x.sent, view.x.answered);
  const bool known = sources.size() == 1 && sources.front()->state == State::known;
  versions_.push_back(
      {view.s3.key, known ? State::known : State::unknown, sources.front()->content, {}, &view, view.ok()});
}

std::vector<const Version*> History::visible(const std::string& key, trace::Stamp from, trace::Stamp to,
                                             const std::string& version_id) const {
  std::vector<const Version*> found;
  const auto replaced = [&](const Version& old) {
    return std::ranges::any_of(versions_, [&](const Version& next) {
      return next.key == key && next.acknowledged && old.ended() < next.begun() && next.ended() < from;
    });
  };
  for (const Version& version : versions_) {
    if (version.key != key || version.begun() > to) continue;
    const bool named = version.author->answered_with("x-amz-version-id") == version_id;
    if (version_id.empty() ? !replaced(version) : named) found.push_back(&version);
  }
  // A server may keep its objects in memory.
  const bool lost = std::ranges::any_of(facts_.trace.restarts, [&](trace::Stamp at) {
    return at < to && std::ranges::none_of(
                          found, [&](auto* v) { return v->acknowledged && at < v->begun() && v->ended() < from; });
  });
  if (found.empty() || lost || (version_id.empty() && !replaced(absent_))) found.push_back(&absent_);
  return found;
}

std::vector<const Version*> History::visible(const View& read) const {
  return visible(read.s3.key, read.x.sent, read.x.answered, read.s3.parameter("versionId"));
}

std::optional<std::vector<Selection>> History::selections(const View& read) const {
  const auto range = wire::parse_range(read.asked_with("range").value_or(""));
  std::vector<Selection> found;
  for (const Version* version : visible(read)) {
    if (version->state == State::unknown) return std::nullopt;
    if (const auto selection = select(*version, range, read.s3.part_number())) found.push_back(*selection);
  }
  return found;
}

bool History::contended(const std::string& key, trace::Stamp from, trace::Stamp to, const View* except) const {
  return std::ranges::any_of(versions_, [&](const Version& version) {
    return version.key == key && version.author != except && version.begun() < to && from < version.ended();
  });
}

bool History::aborted_by_race(const View& read) const {
  return read.x.body_aborted && read.s3.is_get() && !read.by_rdma() &&
         contended(read.s3.key, read.x.sent, *read.x.body_aborted);
}

const Version* History::origin(const Content& seen, const Content& expected, const std::string& key,
                               bool same_key) const {
  constexpr std::uint64_t sample_size = 16;
  constexpr std::uint64_t searched = 16 << 20;
  const std::string sample = seen.slice(first_difference(seen, expected).value_or(0), sample_size).str();
  if (sample.size() < sample_size) return nullptr;
  for (const Version& version : versions_) {
    if ((version.key == key) != same_key) continue;
    if (version.content.slice(0, searched).str().find(sample) != std::string::npos) return &version;
  }
  return nullptr;
}

}  // namespace objwire::judge
