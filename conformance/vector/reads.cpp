#include "vector/reads.hpp"

#include <bit>

#include "bindings/ow1/reads.hpp"
#include "vector/reader.hpp"
#include "vector/steps.hpp"

namespace objwire::vector {
namespace {

using Verb = Step::Verb;

constexpr std::uint64_t most_reads = 8192;
constexpr std::uint64_t largest_window = 64 << 20;

void parse_objects(Reader& body, Step& step, Role role) {
  std::vector<ObjectSpec>& objects = step.reading.objects;
  std::uint64_t total = 0;
  for (Reader& reader : body.objects("objects")) {
    ObjectSpec& object = objects.emplace_back();
    reader.read("key", object.key);
    reader.read("version", object.version);
    reader.read("if_match", object.if_match);
    reader.read("missing_version", object.missing_version);
    reader.read("count", object.count);
    if (role == Role::server) reader.read("missing_bucket", object.missing_bucket);
    if (role == Role::server) reader.read("path_in_bucket", object.path_in_bucket);
    if (object.key.empty() || object.count == 0) reader.fail("key cannot be empty, nor count 0");
    total += object.count;
    reader.finish();
  }
  if (objects.empty()) objects.emplace_back();
  // A server may be sent one too many.
  if (total > wire::most_objects + (role == Role::server ? 1 : 0)) body.fail("there are more than 256 objects");
  step.key = objects.front().key;
}

void parse_reads(Reader& body, Step& step, Role role) {
  std::uint64_t total = 0;
  for (Reader& reader : body.objects("reads")) {
    ReadSpec& read = step.reading.reads.emplace_back();
    reader.read("object", read.object);
    reader.read("offset", read.offset);
    reader.read("length", read.length);
    reader.read("at", read.at);
    reader.read("gap", read.gap);
    reader.read("count", read.count);
    if (role == Role::server && step.verb != Verb::batch) reader.read("ticket_off_by", read.ticket_off_by);
    if (read.object > UINT32_MAX || read.length > UINT32_MAX) reader.fail("object and length have 32 bits");
    if (role != Role::server && (read.length == 0 || read.length > wire::longest_read))
      reader.fail("an adapter takes a length from 1 to 1MiB");
    total += read.count;
    reader.finish();
  }
  if (total > most_reads) body.fail("there are more than 8192 reads");
  if (total == 0 && step.verb != Verb::open) step.reading.reads = {{.count = 8}};
}

void parse_request(Reader& body, Step& step) {
  if (body.has("token")) parse_token(body.object("token"), step.token);
  parse_ow1(body, step);
  parse_patch(body, step.reading.message, step.verb == Verb::batch ? "ReadBatch" : "OpenQueue");
  body.choose("signing", step.signing, {"valid", "token-unsigned", "wrong", "unknown-key", "expired", "anonymous"});
  body.read("alone", step.reading.alone);
  if (step.verb == Verb::open) body.read("full", step.reading.full);
}

void parse_offer(Reader& body, Step& step, Role role) {
  ReadingSpec& spec = step.reading;
  parse_objects(body, step, role);
  if (body.has("window")) parse_window(body.object("window"), step.window, role);
  if (step.window.size > largest_window) body.fail("the window of a batch or a queue is at most 64MiB");
  role == Role::server ? parse_request(body, step) : body.read("deadline", step.deadline);
  if (step.verb != Verb::open) return;
  body.read("entries", spec.entries);
  body.read("lifetime_ms", spec.lifetime_ms);
  if (spec.entries < 2 || spec.entries > wire::most_slots || !std::has_single_bit(spec.entries))
    body.fail("entries is a power of two, from 2 to 65536");
  if (spec.lifetime_ms == 0U || spec.lifetime_ms > UINT32_MAX) body.fail("lifetime_ms is from 1 to 0xffffffff");
}

}  // namespace

void parse_reading(Reader body, Step& step, Role role) {
  ReadingSpec& spec = step.reading;
  if (step.verb == Verb::batch || step.verb == Verb::open) {
    parse_offer(body, step, role);
  } else {
    step.target = "open";
    body.read("queue", step.target);
  }
  const bool reads = step.verb == Verb::batch || step.verb == Verb::read;
  if (reads || (step.verb == Verb::open && role == Role::server)) parse_reads(body, step, role);
  if (reads && role != Role::server) body.read("undelivered", spec.undelivered);
  if (step.verb == Verb::read && role == Role::client)
    body.choose("serve", spec.serve, {"rightly", "stall", "stale", "garble", "end"});
  if (step.verb == Verb::read && role == Role::server) {
    body.choose("after", spec.after, {"nothing", "pause", "rest", "expiry"});
    body.read("publish", spec.publish);
    body.read("tail_off_by", spec.tail_off_by);
    body.read("brief", spec.brief);
  }
  body.finish();
}

}  // namespace objwire::vector
