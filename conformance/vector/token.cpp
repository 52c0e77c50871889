#include "vector/token.hpp"

#include <fmt/core.h>

#include "bindings/ow1/control.hpp"

namespace objwire::vector {

void TokenEdit::declare(Fields& fields) {
  std::size_t position = 0;
  for (const char* field : {"address", "size", "rkey", "lid", "dctn", "flag", "gid"})
    fields.add(field, replacements.at(position++), "Replaces this field of a text token.");
  fields.add("long", long_form, "A text token is sent in its long form.");
  fields.add("upper_case", upper_case, "A text token is sent in upper case.");
  fields.add("truncate", truncate, "The token is cut to this many characters.");
  fields.add("prefix", prefix, "Goes before the token.");
  fields.add("suffix", suffix, "Goes after the token.");
  fields.add("literal", literal, "Replaces the whole token.");
  fields.add("twice", twice, "A second header holds a text token for the first half of the window.");
}

Field& declare_signing(Fields& fields, trace::Signing& signing) {
  const Names kinds{"valid", "token-unsigned", "wrong", "unknown-key", "expired", "anonymous"};
  return fields.choice("signing", signing, kinds, "What is wrong with the request's signature.");
}

void TokenSpec::declare(Fields& fields) {
  fields.shared("Token fields", [&] {
    fields.object("token", edit, "Changes to the token's text.").only(Roles::server);
    fields.patch("ow1", ow1.json, "Changes to the ow1 `Token` that would otherwise be sent.").only(Roles::server);
    fields
        .add("later_fields", ow1.later_fields,
             "Every table of an ow1 token, and of the message that carries it, gets a field that no reader knows.")
        .only(Roles::server);
    fields.label("session", session, "The `Hello` whose session is used, in place of the case's own.")
        .only(Roles::server);
    fields.label("connection", connection, "The `Connect` whose connection is used.").only(Roles::server);
    fields.label("resend", resend, "The step whose request is sent again, byte for byte.").only(Roles::server);
    fields.add("past_window", past_window, "The sequence number is this plus the session's `replay_window`.")
        .only(Roles::server);
    fields.add("guard", guard, "A PUT with an ow1 token carries the guard in `Content-MD5`.").only(Roles::server);
    declare_signing(fields, signing).only(Roles::server);
  });
  fields.then([this](Reader& reader, Scope&) {
    if (!reader.has("ow1")) return;
    try {
      wire::ow1_from_json(ow1.applied_to(R"({"transport_type":"DcTarget","transport":{}})"));
    } catch (const std::invalid_argument& error) {
      reader.fail(fmt::format("\"ow1\" does not fit schema/token.fbs: {}", error.what()));
    }
  });
}

}  // namespace objwire::vector
