// Servers that break the rules of the extensions.
#include <algorithm>

#include "mutants/server_tools.hpp"

namespace objwire::mutants {
namespace {

using control::FenceOutcome;

// Message has the ids 0 and 1.
bool has_later_field(const std::string& message) {
  return flatbuffers::GetRoot<flatbuffers::Table>(message.data())->CheckField(flatbuffers::FieldIndexToOffset(2));
}

void misreport_fence(ServerPolicy& p, FenceOutcome truth, FenceOutcome report) {
  p.on_response = [=](Exchange&, Response& r) {
    edit_answer<control::FencedT>(r, [&](auto& fenced) {
      if (fenced.outcome == truth) fenced.outcome = report;
    });
  };
}

constexpr Mutant server_extensions_table[] = {
    {"calls-hello-malformed", "HEL-1", "control.hello", "Answers every control request with the error malformed.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) { x.message = wire::parse_message(Content("no message")); };
     }},
    {"takes-unsigned-message", "CTL-1", "control.message-unsigned-body",
     "Does not check a control request's body against its hash.",
     [](ServerPolicy& p) {
       p.on_arrival = [](Exchange& x) {
         if (x.s3.operation == wire::Operation::control) x.body_hash_is_right = true;
       };
     }},
    {"takes-anonymous-message", "CTL-1", "control.message-anonymous", "Does not check a control request's signature.",
     [](ServerPolicy& p) {
       p.on_arrival = [](Exchange& x) {
         if (x.s3.operation == wire::Operation::control) x.verification = wire::Verification::valid;
       };
     }},
    {"answers-bad-message-in-xml", "CTL-2", "control.message-truncated", "Rejects a control request with an S3 error.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         if (r.status == 400 && wire::answer_of(r).body.AsError() != nullptr)
           r = wire::error_response(400, "InvalidRequest");
       };
     }},
    {"calls-unknown-malformed", "CTL-2", "control.message-unknown",
     "Takes a message of a later revision for a malformed one.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.message.kind == wire::MessageKind::unknown) x.message.kind = wire::MessageKind::malformed;
       };
     }},
    {"refuses-unknown-fields", "CTL-3", "control.hello-later-fields",
     "Takes a message with a field that it does not know for a malformed one.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.message.kind == wire::MessageKind::valid && has_later_field(x.request.body.str())) x.message = {};
       };
     }},
    {"welcomes-with-other-version", "HEL-1", "control.hello", "Chooses a version that the client did not list.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::WelcomeT>(r, [](auto& welcome) { welcome.version = 77; });
       };
     }},
    {"offers-rc-without-token", "HEL-1", "control.hello", "Offers features without the one that they need.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::WelcomeT>(r, [](auto& welcome) { std::erase(welcome.features, "token"); });
       };
     }},
    {"repeats-session-name", "HEL-5", "control.hello-fresh-session", "Gives every Hello the first session.",
     [](ServerPolicy& p) {
       const Shared<std::string> first;
       p.on_response = [=](Exchange&, Response& r) {
         edit_answer<control::WelcomeT>(r, [&](auto& welcome) {
           if (first.get().empty()) first.exchange(welcome.session);
           welcome.session = first.get();
         });
       };
     }},
    {"adopts-unknown-session", "HEL-6", "control.token-unknown-session",
     "Opens a session for a token whose own it does not know.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         auto& token = x.parsed.token;
         if (token && !peers::session_of(x, token->session))
           token->session = x.backend.sessions.open(x.access_key)->name;
       };
     }},
    {"fences-unknown-session", "HEL-6", "control.fence-unknown-session",
     "Answers `clean` for a session that it does not know.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.message.body.AsFence() != nullptr && r.status == 404)
           r = wire::control_answer(wire::make_body(control::FencedT{.outcome = FenceOutcome::clean}));
       };
     }},
    {"joins-segments", "OWT-2", "control.segments-get", "Takes the segments for one run from the first address.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (auto& token = x.parsed.token)
           token->segments = {{token->segments[0].address, token->size(), token->segments[0].rkey}};
       };
     }},
    {"reverses-segments", "OWT-2", "control.segments-put", "Maps the payload to the segments from last to first.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.token) std::ranges::reverse(x.parsed.token->segments);
       };
     }},
    {"ignores-direction", "OWT-3", "control.wrong-direction-get", "Uses a token in either direction.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.token) x.parsed.token->direction = x.s3.is_get() ? wire::Direction::get : wire::Direction::put;
       };
     }},
    {"ignores-expiry", "OWT-3", "control.expired", "Uses a token that has expired.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.token) x.parsed.token->expires_at_ms = 0;
       };
     }},
    {"takes-excess-segments", "OWT-3", "control.segments-sixteen", "Takes more segments than its Welcome allows.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::WelcomeT>(r, [](auto& welcome) { welcome.limits->max_segments = 4; });
       };
     }},
    {"stores-replayed-put", "OWT-6", "control.replay-put",
     "Empties the object when a PUT's token has been used before.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.s3.is_put() && wire::typed_error_of(r) == control::ErrorCode::spent) commit(x, {});
       };
     }},
    {"narrows-replay-window", "OWT-5", "control.sequence-window-edge", "Announces a window one wider than it keeps.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::WelcomeT>(r, [](auto& welcome) { ++welcome.limits->replay_window; });
       };
     }},
    {"forgets-failure", "FEN-3", "control.fence-failed-below-floor", "Answers `clean` for a number below the floor.",
     [](ServerPolicy& p) { misreport_fence(p, FenceOutcome::unknown, FenceOutcome::clean); }},
    {"omits-error-code", "OWT-4", "control.token-truncated", "Sends typed errors without their header.",
     [](ServerPolicy& p) { p.on_response = [](Exchange&, Response& r) { r.headers.erase(wire::error_header); }; }},
    {"serves-replay-in-band", "OWT-4", "control.replay-get",
     "Sends the object in the HTTP body when a GET's token has been used before.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (!x.s3.is_get() || wire::typed_error_of(r) != control::ErrorCode::spent) return;
         const auto objects = x.backend.store.list(x.s3.bucket);
         if (objects.contains(x.s3.key)) r = {200, r.headers, objects.at(x.s3.key).content};
       };
     }},
    {"wants-ascending-numbers", "OWT-5", "control.sequence-out-of-order", "Treats a number below the last one as used.",
     [](ServerPolicy& p) {
       const Shared<wire::Token> last;
       p.on_request = [=](Exchange& x) {
         if (x.parsed.kind != TokenKind::ow1) return;
         const wire::Token before = last.exchange(*x.parsed.token);
         if (before.session == x.parsed.token->session && before.sequence > x.parsed.token->sequence)
           throw Refusal{wire::typed_error(control::ErrorCode::spent)};
       };
     }},
    {"spends-before-authenticating", "OWT-5", "control.forged-spends-nothing", "Lets a forged request spend a number.",
     [](ServerPolicy& p) {
       p.on_arrival = [](Exchange& x) {
         if (x.parsed.kind != TokenKind::ow1 || x.verification == wire::Verification::valid) return;
         const auto session = x.backend.sessions.find(x.parsed.token->session);
         if (session) session->fence({x.parsed.token->sequence}, io::Clock::now());
       };
     }},
    {"takes-replayed-token", "OWT-6", "control.replay-get", "Keeps no replay window.",
     [](ServerPolicy& p) {
       const auto next = std::make_shared<std::atomic<std::uint64_t>>(1ULL << 62);
       p.on_request = [=](Exchange& x) {
         if (x.parsed.token) x.parsed.token->sequence = ++*next;
       };
     }},
    {"repeats-failed-operation", "OWT-9", "control.success-after-time-out",
     "Repeats a failed operation under an ow1 token, and reports success.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (x.running_token && has_failed(t)) x.backend.mover.run(t);
       };
     }},
    {"drops-every-guard", "OWT-11", "control.guard-without-token", "Drops the guard of a PUT that has no token.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (wire::has_guard(x.request)) x.request.headers.erase("content-md5");
       };
     }},
    {"ignores-token-md5", "OWT-12", "control.token-md5-wrong", "Does not verify a token's content_md5.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.token) x.parsed.token->content_md5.clear();
       };
     }},
    {"omits-instance", "OWT-13", "control.instance-on-error", "Does not name its instance in responses.",
     [](ServerPolicy& p) { p.on_response = [](Exchange&, Response& r) { r.headers.erase(wire::instance_header); }; }},
    {"raises-mtu", "RC-1", "control.rc-small-mtu", "Answers every Connect with an MTU of 4096.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (auto* connect = x.message.body.AsConnect()) connect->mtu = 4096;
       };
     }},
    {"reuses-connection-number", "RC-1", "control.rc-fresh-numbers", "Numbers every connection 1.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::ConnectedT>(r, [](auto& connected) { connected.connection = 1; });
       };
     }},
    {"picks-own-psn", "RC-2", "control.rc-both-directions", "Starts from another PSN than the client's.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (auto* connect = x.message.body.AsConnect()) connect->psn ^= 0x5555;
       };
     }},
    {"uses-newest-connection", "RC-4", "control.rc-two-connections",
     "Posts on the session's newest connection, whichever the token names.",
     [](ServerPolicy& p) {
       const Shared<std::uint32_t> newest;
       p.on_request = [=](Exchange& x) {
         if (x.parsed.token && !x.parsed.token->dc) x.parsed.token->connection = newest.get();
       };
       p.on_response = [=](Exchange&, Response& r) {
         edit_answer<control::ConnectedT>(r, [&](auto& connected) { newest.exchange(connected.connection); });
       };
     }},
    {"hides-lost-connection", "RC-5", "control.rc-error-closes", "Answers a plain 500 when a connection is lost.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         if (wire::typed_error_of(r) == control::ErrorCode::connection_lost)
           r = wire::error_response(500, "InternalError");
       };
     }},
    {"ignores-disconnect", "RC-5", "control.rc-disconnect", "Goes on using a connection after Disconnect.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (auto* disconnect = x.message.body.AsDisconnect()) disconnect->connection = 0;
       };
     }},
    {"rejects-stray-disconnect", "RC-12", "control.rc-disconnect-twice",
     "Answers an error to a Disconnect for a connection that it never made.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         const auto* disconnect = x.message.body.AsDisconnect();
         if (disconnect != nullptr && disconnect->connection == UINT32_MAX)
           r = wire::control_error(control::ErrorCode::other);
       };
     }},
    {"fences-nothing", "FEN-1", "control.fence-before-request", "Answers `clean`, and does not block the tokens.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (auto* fence = x.message.body.AsFence()) fence->sequences.clear();
       };
     }},
    {"calls-pending-clean", "FEN-2", "control.fence-held-write", "Answers `clean` when its wait ends.",
     [](ServerPolicy& p) { misreport_fence(p, FenceOutcome::pending, FenceOutcome::clean); }},
    {"calls-failed-clean", "FEN-3", "control.fence-failed", "Answers `clean` for a token whose operation failed.",
     [](ServerPolicy& p) { misreport_fence(p, FenceOutcome::failed, FenceOutcome::clean); }},
    {"waits-out-fence", "FEN-4", "control.fence-held-write",
     "Waits for a running transfer, however long the client allowed.",
     [](ServerPolicy& p) {
       p.completion_timeout = std::chrono::minutes(1);
       p.on_request = [=](Exchange& x) {
         if (auto* fence = x.message.body.AsFence()) fence->wait_ms = 60000;
       };
     }},
    {"fences-neighbours", "FEN-5", "control.fence-spares-neighbours", "Also fences the numbers on either side.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         auto* fence = x.message.body.AsFence();
         if (fence == nullptr) return;
         const std::uint64_t first = fence->sequences.front();
         fence->sequences.insert(fence->sequences.end(), {std::max(first - 1, {1}), first + 1});
       };
     }},
    {"never-vouches", "FEN-6", "control.fence-settled", "Answers `unknown` for a quiescent token.",
     [](ServerPolicy& p) { misreport_fence(p, FenceOutcome::clean, FenceOutcome::unknown); }},
};

}  // namespace

const Table server_extensions = server_extensions_table;

}  // namespace objwire::mutants
