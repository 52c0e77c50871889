// The FlatBuffers encoding: spec/ow1.md.
#include <fmt/core.h>

#include <algorithm>

#include "bindings/cuobject/token.hpp"
#include "bindings/ow1/control.hpp"
#include "token_generated.h"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

namespace schema = objwire::token;

constexpr std::size_t longest_token = 2048;

ParsedToken malformed(std::string problem, std::optional<std::size_t> position = {}) {
  return {TokenKind::ow1_malformed, {}, std::move(problem), position};
}

const char* broken_window(const schema::Token& table) {
  if (table.segments()->size() < 1 || table.segments()->size() > most_segments) return "it needs 1 to 16 segments";
  std::uint64_t total = 0;
  for (const schema::Segment* segment : *table.segments()) {
    if (segment->length() == 0) return "a segment is empty";
    if (segment->length() - 1 > UINT64_MAX - segment->address()) return "a segment ends past 2^64";
    if (segment->length() > INT64_MAX - total) return "the segments add up to 2^63 bytes or more";
    total += segment->length();
  }
  return nullptr;
}

const char* broken_limit(const schema::Token& table) {
  if (const auto* dc = table.transport_as_DcTarget()) {
    if (dc->dctn() >= 1U << 24) return "dctn is not below 2^24";
    if (dc->gid()->size() != Gid().size()) return "gid does not have 16 bytes";
  } else if (table.transport_as_RcConnection()->connection() == 0) {
    return "connection is 0";
  }
  if (table.direction() != schema::Direction::get && table.direction() != schema::Direction::put) {
    return "direction is neither get nor put";
  }
  if (table.session() == nullptr || !is_session_name(table.session()->str())) return "session is not a session's name";
  if (!is_sequence(table.sequence())) return "sequence is not from 1 to 2^63 - 1";
  if (table.content_md5() != nullptr && table.content_md5()->size() != 16) return "content_md5 does not have 16 bytes";
  return broken_window(table);
}

Token read_table(const schema::Token& table) {
  Token result{.direction = static_cast<Direction>(table.direction()),
               .session = table.session()->str(),
               .sequence = table.sequence(),
               .expires_at_ms = table.expires_at_ms()};
  if (const auto* dc = table.transport_as_DcTarget()) {
    result.dc = QueuePairAddress{dc->dctn(), dc->lid(), dc->global()};
    std::copy_n(dc->gid()->data(), Gid().size(), result.dc->gid.begin());
  } else {
    result.connection = table.transport_as_RcConnection()->connection();
  }
  for (const schema::Segment* segment : *table.segments()) {
    result.segments.push_back({segment->address(), segment->length(), segment->rkey()});
  }
  if (const auto* md5 = table.content_md5()) result.content_md5.assign(md5->begin(), md5->end());
  return result;
}

}  // namespace

ParsedToken parse_ow1(std::string_view value) {
  if (value.size() > longest_token) return malformed("it is longer than 2,048 characters", longest_token);
  if (const auto bad = value.find_first_not_of(name_characters, ow1_prefix.size()); bad != std::string_view::npos) {
    return malformed(fmt::format("\"{}\" is not a base64url character", printable(value.substr(bad, 1))), bad);
  }
  const auto decoded = from_base64url(value.substr(ow1_prefix.size()));
  if (!decoded) return malformed("it is not canonical base64url", value.size() - 1);
  const std::vector<std::uint8_t> aligned(decoded->begin(), decoded->end());
  if (aligned.size() < 8 || !schema::TokenBufferHasIdentifier(aligned.data())) {
    return malformed("it lacks the identifier OWT1");
  }
  flatbuffers::Verifier verifier(aligned.data(), aligned.size());
  if (!schema::VerifyTokenBuffer(verifier)) return malformed("it fails FlatBuffers verification");
  const schema::Token& table = *schema::GetToken(aligned.data());
  if (table.transport_type() == schema::Transport::NONE) return malformed("it has no transport");
  if (table.transport_type() > schema::Transport::MAX) {
    return {TokenKind::ow1_unsupported, {}, "its transport is not known"};
  }
  if (const char* problem = broken_limit(table)) return malformed(problem);
  return {TokenKind::ow1, read_table(table)};
}

std::string to_ow1(const Token& token) {
  flatbuffers::FlatBufferBuilder builder;
  const auto& dc = token.dc;
  const auto transport = dc ? schema::CreateDcTarget(builder, dc->number, dc->lid, dc->global,
                                                     builder.CreateVector(dc->gid.data(), dc->gid.size()))
                                  .Union()
                            : schema::CreateRcConnection(builder, token.connection).Union();
  std::vector<flatbuffers::Offset<schema::Segment>> segments;
  for (const auto& [address, length, rkey] : token.segments) {
    segments.push_back(schema::CreateSegment(builder, address, length, rkey));
  }
  const std::vector<std::uint8_t> md5(token.content_md5.begin(), token.content_md5.end());
  const auto table = schema::CreateTokenDirect(
      builder, dc ? schema::Transport::DcTarget : schema::Transport::RcConnection, transport, &segments,
      static_cast<schema::Direction>(token.direction), token.session.empty() ? nullptr : token.session.c_str(),
      token.sequence, token.expires_at_ms, md5.empty() ? nullptr : &md5);
  schema::FinishTokenBuffer(builder, table);
  return std::string(ow1_prefix) +
         base64url({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
}

}  // namespace objwire::wire
