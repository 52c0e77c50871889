#include "steps/reads.hpp"

#include <algorithm>

#include "bindings/ow1/reads.hpp"
#include "steps/case_runner.hpp"

namespace objwire::run {

void ObjectSpec::declare(Fields& fields) {
  fields.add("key", key, "The object's key.").not_empty();
  fields.label("version", version, "The `store` whose version is asked for.");
  fields.label("if_match", if_match, "The `store` whose ETag the object must have.");
  fields.add("missing_version", missing_version, "It names a version that does not exist.");
  fields.add("count", count, "How many times it is listed.").at_least(1);
  fields.add("missing_bucket", missing_bucket, "It names a bucket that does not exist.").only(Roles::server);
  fields.add("path_in_bucket", path_in_bucket, "The folders of its key are appended to its bucket instead.")
      .only(Roles::server);
}

void ReadSpec::declare(Fields& fields) {
  fields.add("object", object, "The object's position in the list. By default each is taken in turn.")
      .at_most(UINT32_MAX);
  fields.add("offset", offset, "Where in the object it starts. By default that is anywhere that fits.");
  fields.add("length", length, "How many bytes it reads. An adapter takes from 1 to 1MiB.").at_most(UINT32_MAX);
  fields.add("at", at, "Its destination in the window. By default that is `gap` bytes after the last one.");
  fields.add("gap", gap, "The space before its destination, if it has no `at`.");
  fields.add("count", count, "How many such reads there are.").at_most(most_reads_per_step);
  fields.add("ticket_off_by", ticket_off_by, "In a queue, this is added to the ticket in its entry.")
      .only(Roles::server);
  fields.then([this](vector::Reader& reader, vector::Scope& scope) {
    if (scope.role != vector::Role::server && (length == 0 || length > wire::longest_read))
      reader.fail("an adapter takes a length from 1 to 1MiB");
  });
}

void declare_objects(Fields& fields, std::vector<ObjectSpec>& objects) {
  fields.objects("objects", objects,
                 "The objects to read from: up to 256, or 257 for a server. By default there is one, `k`.");
  fields.then([&objects](vector::Reader& reader, vector::Scope& scope) {
    std::uint64_t total = 0;
    for (const ObjectSpec& object : objects) total += object.count;
    // A server may be sent one too many.
    if (total > wire::most_objects + (scope.role == vector::Role::server ? 1 : 0))
      reader.fail("there are more than 256 objects");
    if (objects.empty()) objects.emplace_back();
  });
}

vector::Field& declare_reads(Fields& fields, std::vector<ReadSpec>& reads, unsigned default_count,
                             std::string_view meaning) {
  fields.then([&reads, default_count](vector::Reader& reader, vector::Scope&) {
    std::uint64_t total = 0;
    for (const ReadSpec& read : reads) total += read.count;
    if (total > most_reads_per_step) reader.fail("there are more than 8192 reads");
    if (total == 0 && default_count > 0) reads = {{.count = default_count}};
  });
  return fields.objects("reads", reads, meaning);
}

std::vector<trace::ObjectName> resolve_objects(CaseRunner& runner, const std::vector<ObjectSpec>& specs) {
  const Lab& lab = runner.lab();
  const std::string& prefix = runner.key_prefix();
  std::vector<trace::ObjectName> objects;
  for (const ObjectSpec& spec : specs) {
    trace::ObjectName name{spec.missing_bucket ? lab.prefix + "-absent" : runner.bucket(), prefix + spec.key,
                           runner.version_of(spec.version, prefix + spec.key), runner.etag_of(spec.if_match)};
    if (spec.missing_version) name.version_id = "00000000-0000-4000-8000-000000000000";
    if (spec.path_in_bucket) {
      name.bucket += "/" + prefix.substr(0, prefix.size() - 1);
      name.key = spec.key;
    }
    objects.insert(objects.end(), spec.count, name);
  }
  return objects;
}

std::vector<trace::Read> resolve_reads(CaseRunner& runner, const std::vector<ReadSpec>& specs,
                                       const std::vector<trace::ObjectName>& objects, unsigned part_of_window) {
  const std::uint64_t seed = runner.next_tag();
  std::vector<trace::Read> reads;
  std::uint64_t next = 0;
  for (const ReadSpec& spec : specs) {
    for (unsigned copy = 0; copy < spec.count; ++copy) {
      trace::Read read{.at = spec.at.value_or(next + spec.gap),
                       .length = static_cast<std::uint32_t>(spec.length),
                       .object = static_cast<std::uint32_t>(spec.object.value_or(reads.size() % objects.size()))};
      const std::uint64_t size =
          read.object < objects.size() ? runner.selected_size(objects[read.object].key, {}, 0) : 0;
      const std::uint64_t places = size > read.length ? size - read.length + 1 : 1;
      read.offset = spec.offset.value_or(trace::mix(seed, std::to_string(reads.size())) % places);
      if (wire::has_destination(read, largest_reading_window)) next = std::max(next, wire::destination(read).end());
      reads.push_back(read);
    }
  }
  for (trace::Read& read : reads) read.at += part_of_window * next;
  return reads;
}

std::uint64_t extent_of(const std::vector<trace::Read>& reads) {
  std::uint64_t extent = 1;
  for (const trace::Read& read : reads) {
    if (wire::has_destination(read, largest_reading_window)) extent = std::max(extent, wire::destination(read).end());
  }
  return extent;
}

}  // namespace objwire::run
