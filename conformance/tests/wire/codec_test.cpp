// The suite's parsers against vectors/codec/, whose expected values come from the specification.
#include <doctest/doctest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/control.hpp"
#include "wire/digest.hpp"
#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

using Json = nlohmann::json;

Json load(const std::string& name) {
  const Json vectors = Json::parse(std::ifstream(OBJWIRE_CODEC_VECTORS "/" + name + ".json")).at("vectors");
  REQUIRE(!vectors.empty());
  return vectors;
}

std::string text(const Json& value) { return value.get<std::string>(); }

trace::Headers headers(const Json& pairs) {
  trace::Headers result;
  for (const Json& pair : pairs) result.add(text(pair[0]), text(pair[1]));
  return result;
}

std::string kind_name(TokenKind kind, bool with_extensions) {
  if (kind >= TokenKind::ow1 && !with_extensions) return "unknown_scheme";
  switch (kind) {
    case TokenKind::text:
    case TokenKind::upper_case:
    case TokenKind::ow1: return "valid";
    case TokenKind::long_text: return "long";
    case TokenKind::unknown_scheme: return "unknown_scheme";
    case TokenKind::ow1_unsupported: return "unsupported";
    default: return "malformed";
  }
}

TEST_CASE("tokens") {
  for (const std::string file : {"text-token", "ow1-token"}) {
    for (const Json& vector : load(file)) {
      INFO(text(vector["id"]));
      const ParsedToken parsed = parse_token(text(vector["input"]));
      const std::string kind = kind_name(parsed.kind, file == "ow1-token");
      CHECK((kind == text(vector["expect"]) || kind == vector.value("or", "") || parsed.kind == TokenKind::upper_case));
      if (parsed.kind == TokenKind::upper_case) CHECK(vector.contains("or"));
      if (!parsed.token || !vector.contains("fields")) continue;
      if (parsed.kind == TokenKind::text) CHECK(to_text(*parsed.token) == text(vector["input"]));
      if (parsed.is_ow1())
        CHECK(to_ow1(*parsed.token) == to_ow1(parse_token(ow1_from_json(vector["fields"].dump())).token.value()));
      const Json& segment = vector["fields"]["segments"][0];
      CHECK(std::to_string(parsed.token->segments[0].address) == text(segment["address"]));
      CHECK(std::to_string(parsed.token->segments[0].length) == text(segment["length"]));
      CHECK(parsed.token->segments[0].rkey == segment["rkey"].get<std::uint32_t>());
      if (!parsed.token->dc) continue;
      const Json& target = vector["fields"]["transport"];
      CHECK(parsed.token->dc->number == target["dctn"].get<std::uint32_t>());
      CHECK(parsed.token->dc->lid == target["lid"].get<std::uint16_t>());
      CHECK(parsed.token->dc->gid == target["gid"].get<Gid>());
    }
  }
}

TEST_CASE("control messages") {
  for (const Json& vector : load("control")) {
    INFO(text(vector["id"]));
    std::string bytes = from_hex(text(vector["hex"])).value();
    bytes.resize(vector.value("pad_to", bytes.size()));
    const ParsedMessage parsed = parse_message(trace::Content(bytes));
    const std::string kind = parsed.kind == MessageKind::valid     ? "valid"
                             : parsed.kind == MessageKind::unknown ? "unknown"
                                                                   : "malformed";
    CHECK((kind == text(vector["expect"]) || kind == vector.value("or", "")));
    if (kind == "valid" && vector.contains("fields")) {
      CHECK(encode_message(parsed.body) ==
            encode_message(parse_message(message_from_json(vector["fields"].dump())).body));
    }
  }
}

TEST_CASE("replies and typed errors") {
  for (const std::string file : {"reply", "typed-error"}) {
    for (const Json& vector : load(file)) {
      INFO(text(vector["id"]));
      const Json& expect = vector["expect"];
      trace::Request request{text(vector["request"]["method"]), "/b/k"};
      if (vector["request"].contains("range")) request.headers.add("Range", text(vector["request"]["range"]));
      if (request.method == "PUT") request.headers.add("Content-MD5", std::string(put_guard));
      const Json& given = vector["response"];
      const trace::Response response{given["status"].get<unsigned>(), headers(given["headers"]),
                                     trace::Content::payload(1, given["body_length"].get<std::uint64_t>())};
      CHECK(std::string(name(outcome_of(response))) == text(expect["outcome"]));
      const std::uint64_t size = parse_decimal(text(vector["request"]["size"])).value();
      if (expect.contains("consistent"))
        CHECK(!inconsistency(request, size, response) == expect["consistent"].get<bool>());
      if (file == "reply") continue;
      const auto error = typed_error_of(response);
      CHECK((error ? Json(EnumNameErrorCode(*error)) : Json()) == expect["error"]);
      CHECK(is_guard_refusal(request, response) == expect["guard_refusal"].get<bool>());
    }
  }
}

TEST_CASE("signatures that another signer made") {
  constexpr std::time_t then = 1767225600;
  for (const Json& vector : load("exchange")) {
    INFO(text(vector["id"]));
    const std::string line = text(vector["request"]["line"]);
    const auto words = split(line, ' ');
    trace::Request request{std::string(words[0]), std::string(words[1]), headers(vector["request"]["headers"])};
    const Credentials credentials{"OBJWIREEXAMPLE", text(vector["secret_key"])};
    CHECK(verify(request, credentials, then) == Verification::valid);
    CHECK(verify(request, credentials, then + 3600) == Verification::expired);
    request.target += "x";
    CHECK(verify(request, credentials, then) == Verification::wrong);
  }
}

TEST_CASE("the published check values of the checksums") {
  const trace::Content digits(std::string("123456789"));
  CHECK(hex(digest("crc32", digits)) == "cbf43926");
  CHECK(hex(digest("crc32c", digits)) == "e3069283");
  CHECK(hex(digest("crc64nvme", digits)) == "ae8b14860a799888");
  CHECK(hex(digest("md5", digits)) == "25f9e794323b453885f5181f1b624d0b");
  CHECK(hex(digest("sha256", {})) == std::string(empty_hash));
}

}  // namespace
}  // namespace objwire::wire
