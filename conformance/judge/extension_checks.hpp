// The checkers of the extensions, and the readings that they give to Core's rules.
#pragma once

#include "judge/checks.hpp"

namespace objwire::judge {

/// These run before Core's checkers, so that a fault is laid to the more specific rule.
void check_server_extensions(Court& court);
void check_client_extensions(Court& court);

// Their parts.
void check_admission(Court& court, const Sessions& served);  // OWT-3 to OWT-6, OWT-13, and tokens under HEL-6 and RC.
void check_fences(Court& court, const Sessions& served);     // FEN-1 to FEN-6.
void check_readings(Court& court, const Sessions& served);   // BAT-1 to BAT-7, QUE-1 to QUE-13.
void check_reading_calls(Court& court);                      // BAT-8 to BAT-10, QUE-14 to QUE-18.

/// What the steps of admission make of a request.
struct Admission {
  std::optional<ErrorCode> due;  // The code of the first step that surely fails.
  std::string_view because;
  bool code_is_possible = false;  // The answer has the code of a step that may have been the first to fail.
};
Admission admission_of(const Facts& facts, const Sessions& served, const View& request);

/// Whether the trace shows that the session was not open for the request's credential.
bool session_is_closed(const Facts& facts, const Sessions& served, const View& request, const std::string& session);
/// Whether some request or fence that was sent before `when` can have raised the floor above `number`.
bool may_be_below_floor(const Sessions& served, const std::string& session, std::uint64_t number, trace::Stamp when);
/// Whether the two ends of an RC connection were not set up alike, going by the NIC's reason for failing the access.
bool ends_disagree(const Access& access);

/// The rule that forbade this PUT to store anything, where that is an extension's; otherwise empty.
std::string_view rule_against_storing(const View& put);
/// Whether the response, or a clean fence before `when`, released the window of a request with a valid ow1 token.
bool is_released(const Court& court, const View& request, trace::Stamp when);
/// The rule that a client broke by leaving such a window open, though it was not released.
std::string_view rule_for_unreleased(const Court& court, const CallView& call, const View& request);
/// Whether a control request failed during the call, which may then fail too.
bool had_control_trouble(const Court& court, const CallView& call);

}  // namespace objwire::judge
