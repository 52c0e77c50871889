// What each key may hold at each moment, going by what the server was sent and what it answered.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "model/facts.hpp"

namespace objwire::judge {

struct Version {
  enum class State { absent, known, unknown };

  std::string key;
  State state = State::absent;
  Content content;
  std::vector<std::uint64_t> part_sizes;  // It is empty unless the object was uploaded in parts.
  const View* author = nullptr;           // Null for a key's state before the case.
  bool acknowledged = true;               // Otherwise the write may or may not have happened.

  trace::Stamp begun() const { return author != nullptr ? author->x.sent : 0; }
  trace::Stamp ended() const { return author != nullptr ? author->x.answered : 0; }
  /// As its author was told; empty if it was not.
  std::string etag() const;
};

/// The bytes that a GET selects from one version.
struct Selection {
  const Version* version = nullptr;
  wire::Span span;

  Content bytes() const { return version->content.slice(span.offset, span.length); }
  bool whole() const { return span.length == version->content.size(); }
};

/// Nothing if the version has no such bytes.
std::optional<Selection> select(const Version& version, const std::optional<wire::ByteRange>& range,
                                std::uint64_t part_number);

class History {
 public:
  explicit History(const Facts& facts);

  /// The versions that a read between the two stamps may return.
  std::vector<const Version*> visible(const std::string& key, trace::Stamp from, trace::Stamp to,
                                      const std::string& version_id = "") const;
  std::vector<const Version*> visible(const View& read) const;
  /// What a GET may deliver. Nothing if the trace does not show that.
  std::optional<std::vector<Selection>> selections(const View& read) const;

  /// Whether any write of the key ran at the same time as some part of this period.
  bool contended(const std::string& key, trace::Stamp from, trace::Stamp to, const View* except = nullptr) const;
  /// Whether the server gave up in the middle of a GET's HTTP body, and the object may have been replaced or deleted
  /// under it. Once the head has left, closing the connection is the only way in which HTTP can report a failure.
  bool aborted_by_race(const View& read) const;
  /// A version of `key`, or with `same_key` false of another, that holds the bytes of `seen` where that first differs
  /// from `expected`.
  const Version* origin(const Content& seen, const Content& expected, const std::string& key, bool same_key) const;

 private:
  void add_put(const View& view);
  void add_completion(const View& view);
  void add_copy(const View& view);

  const Facts& facts_;
  std::deque<Version> versions_;
  Version absent_;
};

/// The payload that a PUT offered, if the trace shows it.
std::optional<Content> payload_of(const View& put);

}  // namespace objwire::judge
