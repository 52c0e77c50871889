#include "vector/steps.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace objwire::vector {
namespace {

using Verb = Step::Verb;

// In the order of Step::Verb.
const std::vector<std::string> verbs{"store",  "get",      "put",        "request", "together", "wait",
                                     "settle", "release",  "time_out",   "cancel",  "revoke",   "probe",
                                     "link",   "register", "deregister", "rotate",  "control",  "restart",
                                     "batch",  "open",     "read",       "close"};
const std::vector<std::string> checksums{"crc32", "crc32c", "crc64nvme", "sha1", "sha256", "md5"};
constexpr std::uint64_t largest_size = 6ULL << 30;

bool allowed(Verb verb, Role role) {
  switch (verb) {
    case Verb::request:
    case Verb::control:
    case Verb::revoke: return role == Role::server;
    case Verb::probe:
    case Verb::rotate: return role == Role::client;
    case Verb::link:
    case Verb::register_buffer:
    case Verb::deregister_buffer: return role != Role::server;
    default: return true;
  }
}

HttpFault parse_fault(Reader& reader) {
  HttpFault fault;
  reader.choose("on", fault.on,
                {"token", "plain", "transfer", "create", "complete", "any", "hello", "connect", "fence", "read-batch",
                 "open-queue", "close-queue"});
  reader.read("skip", fault.skip);
  reader.read("times", fault.times);
  reader.choose("request", fault.request, {"forward", "strip-token", "answer", "stall", "drop", "duplicate"});
  reader.read("status", fault.status);
  if (fault.status > 999U) reader.fail("\"status\" has at most three digits", "status");
  reader.read("code", fault.code);
  reader.read("set", fault.set);
  reader.read("remove", fault.remove);
  reader.read("body", fault.body);
  require_size(reader, "body", fault.body.value_or(0));
  reader.read("count_off_by", fault.count_off_by);
  reader.read("add_checksum", fault.add_checksum);
  reader.choose("response", fault.response, {"send", "stall", "drop", "cut", "garbage"});
  parse_extension_fault(reader, fault);
  reader.finish();
  return fault;
}

void parse_as_client(Reader& body, Step& step) {
  body.read("plain", step.plain);
  body.read("twin", step.twin);
  body.read("empty_hash", step.empty_hash);
  body.read("upper_case_headers", step.upper_case_headers);
  body.read("keep_alive", step.keep_alive);
  if (body.has("query")) {
    Reader query = body.object("query");
    for (const std::string& name : query.fields()) query.read(name, step.query[name]);
  }
  body.read("missing_bucket", step.missing_bucket);
  body.read("missing_upload", step.missing_upload);
  body.read("wrong_checksum", step.wrong_checksum);
  body.read("body", step.body);
  require_size(body, "body", step.body.value_or(0));
  body.read("range", step.range);
  body.choose("signing", step.signing, {"valid", "token-unsigned", "wrong", "unknown-key", "expired", "anonymous"});
  if (body.has("token")) parse_token(body.object("token"), step.token);
  parse_ow1(body, step);
}

void parse_as_caller(Reader& body, Step& step) {
  body.read("deadline", step.deadline);
  if (!body.has("range")) return;
  Reader range = body.object("range");
  step.span = trace::Call::Range{};
  range.read("offset", step.span->offset);
  range.require("length");
  range.read("length", step.span->length);
  range.finish();
}

void parse_transfer(Reader body, Step& step, Role role) {
  body.read("key", step.key);
  body.read("key_per_copy", step.key_per_copy);
  body.read("size", step.size);
  body.read("headers", step.headers);
  body.choose("checksum", step.checksum, checksums);
  require_size(body, "size", step.size.value_or(0));
  if (step.key.empty()) body.fail("key cannot be empty");
  if (step.verb == Verb::store) {
    body.read("parts", step.parts);
    for (const std::uint64_t part : step.parts) require_size(body, "parts", part);
  } else {
    body.read("part", step.part);
    body.read("version", step.version);
    body.read("if_match", step.if_match);
    body.read("if_none_match", step.if_none_match);
    if (body.has("window")) parse_window(body.object("window"), step.window, role);
    role == Role::server ? parse_as_client(body, step) : parse_as_caller(body, step);
  }
  if (step.verb == Verb::request) {
    body.require("operation");
    body.choose("operation", step.operation,
                {"head", "delete", "list", "tagging", "copy", "create", "complete", "abort"});
  }
  body.finish();
}

void parse_conditions(Reader& reader, Step& step, Role role) {
  reader.read("background", step.background);
  reader.read("repeat", step.repeat);
  if (reader.has("nic")) {
    reader.choose("nic", step.nic.emplace().action,
                  {"hold", "hold-last", "delay", "cut", "fail", "refuse-registration"});
    reader.read("after_bytes", step.nic->bytes);
  }
  if (role == Role::server) return;
  for (Reader& fault : reader.objects("faults")) step.faults.push_back(parse_fault(fault));
}

void parse_action(Reader body, Step& step) {
  if (step.verb == Verb::probe) {
    body.require("of");
    body.read("of", step.target);
    body.read("write", step.write);
    body.choose("at", step.at, {"start", "before", "after", "ring"});
  } else if (step.verb == Verb::link) {
    body.read("device", step.device);
    body.read("up", step.up);
    body.read("silent", step.silent);
  }
  body.finish();
}

}  // namespace

void require_size(const Reader& reader, const std::string& field, std::uint64_t size) {
  if (size > largest_size) reader.fail(fmt::format("\"{}\" is at most 6GiB", field), field);
}

void parse_window(Reader reader, WindowSpec& window, Role role) {
  reader.read("size", window.size);
  reader.read("slack", window.slack);
  reader.read("misalign", window.misalign);
  reader.read("reuse", window.reuse);
  reader.read("pooled", window.pooled);
  if (role == Role::server) {
    reader.read("address", window.address);
    reader.read("exact", window.exact);
    reader.read("device", window.device);
    reader.read("ipv6", window.ipv6);
    reader.read("segments", window.segments);
    reader.choose("flaw", window.flaw,
                  {"none", "revoked", "short-region", "wrong-direction", "closed-target", "dead-target", "wrong-rkey"});
  }
  require_size(reader, "size", window.size.value_or(0));
  require_size(reader, "slack", std::max<std::int64_t>(window.slack, 0));
  if (window.misalign > 4095) reader.fail("\"misalign\" is at most 4095", "misalign");
  reader.finish();
}

void parse_token(Reader reader, TokenEdit& edit) {
  std::size_t position = 0;
  for (const char* field : {"address", "size", "rkey", "lid", "dctn", "flag", "gid"}) {
    if (reader.has(field)) reader.read(field, edit.fields[position]);
    ++position;
  }
  reader.read("long", edit.long_form);
  reader.read("upper_case", edit.upper_case);
  reader.read("truncate", edit.truncate);
  reader.read("prefix", edit.prefix);
  reader.read("suffix", edit.suffix);
  reader.read("literal", edit.literal);
  reader.read("twice", edit.twice);
  reader.finish();
}

Step parse_step(Reader& reader, Role role, bool inside_together) {
  const auto fields = reader.fields();
  const auto verb = std::ranges::find_first_of(fields, verbs);
  if (verb == fields.end()) {
    const auto slip = std::ranges::find_if(fields, [](auto& field) { return near_miss(field, verbs).has_value(); });
    const std::string word = slip != fields.end() ? *slip : "";
    reader.fail("this step has no verb" + suggestion(word, verbs), word);
  }
  Step step;
  step.verb = static_cast<Verb>(reader.position("verb", *verb, verbs));
  if (!allowed(step.verb, role)) reader.fail(fmt::format("a {} vector cannot use \"{}\"", name(role), *verb));
  step.label = *verb;
  reader.read("as", step.label);
  if (inside_together || step.verb == Verb::store) reader.read("times", step.times);
  if (step.times == 0 || step.times > 512) reader.fail("times must be from 1 to 512");

  switch (step.verb) {
    case Verb::get:
    case Verb::put:
    case Verb::request: parse_conditions(reader, step, role); [[fallthrough]];
    case Verb::store: parse_transfer(reader.object(*verb), step, role); break;
    case Verb::control:
      reader.read("background", step.background);
      reader.read("repeat", step.repeat);
      parse_control(reader.object(*verb), step);
      break;
    case Verb::batch:
    case Verb::open:
    case Verb::read:
    case Verb::close:
      parse_conditions(reader, step, role);
      parse_reading(reader.object(*verb), step, role);
      break;
    case Verb::together:
      if (inside_together) reader.fail("\"together\" does not nest");
      for (Reader& child : reader.objects(*verb)) step.children.push_back(parse_step(child, role, true));
      break;
    case Verb::probe:
    case Verb::link:
    case Verb::register_buffer:
    case Verb::deregister_buffer:
    case Verb::restart:
    case Verb::rotate: parse_action(reader.object(*verb), step); break;
    default: reader.read(*verb, step.target);
  }
  if (step.repeat == 0) reader.fail("\"repeat\" must be at least 1", "repeat");
  if (step.verb == Verb::together && step.children.empty()) reader.fail("\"together\" needs at least one step");
  reader.finish();
  return step;
}

}  // namespace objwire::vector
