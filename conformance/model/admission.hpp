// The eight steps of admission, replayed over the trace. A step's result is unsure where requests race, or where the
// specification gives the server a choice.
#pragma once

#include <map>

#include "model/sessions.hpp"

namespace objwire::judge {

class Model;

/// What the steps make of a request.
struct Admission {
  std::optional<ErrorCode> due;  // The code of the first step that surely fails.
  std::string because;
  bool after_clean_fence = false;  // That step checks the sequence number, which a fence has marked as used.
  bool code_is_possible = false;   // The answer has the code of a step that may have been the first to fail.
};

Admission admission_of(const Facts& facts, const Sessions& served, const View& request);
/// For each transfer with an ow1 token that the server has authenticated.
std::map<const View*, Admission> replay_admissions(const Model& model);

/// Whether the request is shown to have passed every step.
bool was_admitted(const View& view);
/// Whether the trace shows that the session was not open for the request's credential.
bool session_is_closed(const Facts& facts, const Sessions& served, const View& request, const std::string& session);
/// Whether some request or fence that was sent before `when` can have raised the floor above `number`.
bool may_be_below_floor(const Sessions& served, const std::string& session, std::uint64_t number, trace::Stamp when);

}  // namespace objwire::judge
