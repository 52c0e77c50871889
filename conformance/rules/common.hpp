// The forms of ruling that rules on several pages share.
#pragma once

#include "model/parity.hpp"
#include "rules/checker.hpp"

namespace objwire::judge {

/// A client may try a path or a transport that has failed again now and then.
constexpr std::size_t occasional_trials = 3;

using enum Evidence;

/// For a rule that forbids a server to act on a request's token.
Ruling must_not_act(const Model& model, const View& request, std::string_view because);
/// For a rule that forbids a server to reject, in some situation, a request that it could serve.
Ruling must_serve(const Model& model, const View& request);
/// For a rule about what a key holds after a token request.
Ruling must_leave_right_object(const Model& model, const View& request);
/// For a rule about the bytes that a token GET delivered. Held only if they were seen.
Ruling must_deliver(const Model& model, const View& get);
/// For a rule that a GET or HEAD gives the ETag that its version was stored with.
Ruling must_have_its_etag(const Model& model, const View& read);
/// The check that the rules about a window's bounds share.
Ruling must_stay_in_window(const View& request);
/// For a rule about one aspect of a batch, or of a queue.
Ruling batch_aspect(const Model& model, const View& request, Aspect aspect);
Ruling queue_aspect(const Model& model, const View& request, Aspect aspect);
/// The more serious of two rulings about one subject.
Ruling either(Ruling first, Ruling second);

/// For a rule that a client's window has to be closed to an access.
Ruling must_be_closed(const LateAccess& access);
/// Adds that ruling for each late access that the rule is about.
void add_late_accesses(const Model& model, Rulings& out, const std::function<bool(const LateAccess&)>& is_covered);
/// Whether the client tried a fence after it had sent the request, during that request's call.
bool tried_fence(const Model& model, const LateAccess& access);
/// For a rule that a feasible call has to complete in some situation. The text comes before what the call reported.
Ruling must_complete(const CallView& call, std::string_view situation);

/// The payload's length, by the stored object if that is known and otherwise by the response's own count.
std::optional<std::uint64_t> payload_length(const Model& model, const View& get);
/// Whether one of the client's links was made unusable while another still worked.
bool offers_failover_from_dead_link(const Model& model, const CallView& call);

/// "Hello is valid, and the server answered with ...".
Ruling wrong_answer(const Control& control, std::string_view though);
/// Whether a control request was signed rightly and got an answer that says something about its content.
bool was_considered(const Control& control);
/// The Error that CTL-2 demands for it, if any.
std::optional<ErrorCode> due_refusal(const Model& model, const Control& control);
bool is_refused_with(const Control& control, ErrorCode code);
/// For a rule about the answer to an ow1 token that fails a step of admission.
Ruling must_give_typed_error(const View& request, const Admission& admission);
/// For a rule about access under such a token.
Ruling must_not_admit(const Model& model, const View& request, const Admission& admission);
/// For a rule that a client sends a new token after this typed error.
Ruling must_try_again(const Model& model, const CallView& call, ErrorCode code);
/// What a pair's trace cannot tell apart without the emulated NIC's log, to append to a finding.
inline constexpr std::string_view side_unknown = " (a pair cannot show which side is at fault: test each alone)";

/// Whether the suite's own server answered this request with the error of a failed transfer.
bool own_server_could_not_transfer(const Model& model, const View& served);

}  // namespace objwire::judge
