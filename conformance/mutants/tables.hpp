// The tables that all() joins, one for each file.
#pragma once

#include "bindings/ow1/control.hpp"
#include "mutants/mutants.hpp"

namespace objwire::mutants {

using peers::ClientPolicy;
using peers::ServerPolicy;
using trace::Content;
using trace::Request;
using trace::Response;
using Table = std::span<const Mutant>;

extern const Table server_admission;
extern const Table server_access;
extern const Table server_replies;
extern const Table server_placement;
extern const Table server_failures;
extern const Table server_extensions;
extern const Table client_requests;
extern const Table client_settings;
extern const Table client_results;
extern const Table client_memory;
extern const Table client_extensions;
extern const Table server_reads;
extern const Table client_reads;
extern const Table client_checksums;
extern const Table paths;
extern const Table legal_peers;

/// Removes every header whose name starts with `prefix`, which is in lower case.
void erase_headers(trace::Headers& headers, std::string_view prefix);
void upper_case_names(trace::Headers& headers);

/// Edits a control answer, if it holds this kind of message.
template <class Message, class Edit>
void edit_answer(Response& response, const Edit& edit) {
  const control::BodyUnion body = wire::answer_of(response).body;
  if (body.type != control::BodyUnionTraits<Message>::enum_value) return;
  edit(*static_cast<Message*>(body.value));
  response.body = wire::encode_message(body);
}

}  // namespace objwire::mutants
