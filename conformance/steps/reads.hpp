// The objects and the reads of a batch or a queue, as a vector describes them.
#pragma once

#include "trace/trace.hpp"
#include "vector/fields.hpp"

namespace objwire::run {

class CaseRunner;

inline constexpr unsigned most_reads_per_step = 8192;
inline constexpr std::uint64_t largest_reading_window = 64 << 20;

struct ObjectSpec {
  static constexpr std::string_view table = "Object entry";

  std::string key = "k";
  std::string version;
  std::string if_match;
  bool missing_version = false;
  unsigned count = 1;
  bool missing_bucket = false;
  bool path_in_bucket = false;

  void declare(vector::Fields& fields);
};

struct ReadSpec {
  static constexpr std::string_view table = "Read entry";

  std::optional<std::uint64_t> object;
  std::optional<std::uint64_t> offset;
  std::uint64_t length = 512;
  std::optional<std::uint64_t> at;
  std::uint64_t gap = 0;
  unsigned count = 1;
  std::int64_t ticket_off_by = 0;

  void declare(vector::Fields& fields);
};

void declare_objects(vector::Fields& fields, std::vector<ObjectSpec>& objects);
/// A step that gives no reads gets `default_count` of them.
vector::Field& declare_reads(vector::Fields& fields, std::vector<ReadSpec>& reads, unsigned default_count,
                             std::string_view meaning);

std::vector<trace::ObjectName> resolve_objects(CaseRunner& runner, const std::vector<ObjectSpec>& specs);
/// Copies of a step that share a window each take the part of it that has their number.
std::vector<trace::Read> resolve_reads(CaseRunner& runner, const std::vector<ReadSpec>& specs,
                                       const std::vector<trace::ObjectName>& objects, unsigned part_of_window = 0);
/// Where the last destination ends; at least 1.
std::uint64_t extent_of(const std::vector<trace::Read>& reads);

}  // namespace objwire::run
