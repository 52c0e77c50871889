// Clients that break the rules of the extensions.
#include <algorithm>

#include "mutants/client_tools.hpp"

namespace objwire::mutants {
namespace {

bool is_control(const Request& q) { return q.target == wire::control_path; }
bool is_hello(const Request& q) { return is_control(q) && wire::parse_message(q.body).body.AsHello() != nullptr; }
bool is_known_feature(const std::string& name) { return std::ranges::count(ServerPolicy().features, name) > 0; }

void edit_connect(Request& q, const std::function<void(control::ConnectT&)>& edit) {
  control::BodyUnion body = is_control(q) ? wire::parse_message(q.body).body : control::BodyUnion();
  if (body.AsConnect() == nullptr) return;
  edit(*body.AsConnect());
  q.body = wire::encode_message(body);
  wire::hash_payload(q);
}

void take_for_decline(ClientPolicy& p, control::ErrorCode code) {
  p.on_response = [=](const Call&, const Request&, Response& r) {
    if (wire::typed_error_of(r) == code) r = {501};
  };
}

class ConnectsEachTime : public Client {
 public:
  using Client::Client;

 protected:
  std::optional<Next> prepare(Call& call, const Request& plain, std::span<char> memory, Offer& offer) override {
    const std::lock_guard lock(mutex_);
    if (previous_) previous_->lost = true;
    const auto instead = Client::prepare(call, plain, memory, offer);
    previous_ = offer.connection;
    return instead;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<peers::Connection> previous_;
};

constexpr Mutant client_extensions_table[] = {
    {"leaves-message-unhashed", "CTL-4", "control.hello-form", "Sends control requests with UNSIGNED-PAYLOAD.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (is_control(q)) q.headers.erase(wire::payload_hash_header);
       };
     }},
    {"mislabels-message", "CTL-4", "control.hello-form", "Sends control requests as application/octet-stream.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (is_control(q)) q.headers.set("Content-Type", "application/octet-stream");
       };
     }},
    {"refuses-unknown-features", "CTL-5", "control.welcome-later-names",
     "Takes a Welcome with a feature that it does not know for no Welcome.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         edit_answer<control::WelcomeT>(r, [](auto& welcome) {
           if (!std::ranges::all_of(welcome.features, is_known_feature)) welcome.version = 0;
         });
       };
     }},
    {"assumes-every-feature", "HEL-2", "control.welcome-hello-only", "Takes any Welcome for an offer of everything.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         edit_answer<control::WelcomeT>(r, [](auto& welcome) {
           welcome.features = ServerPolicy().features;
           welcome.transports = ServerPolicy().transports;
           welcome.limits->max_connections = 1;
         });
       };
     }},
    {"needs-hello", "HEL-3", "control.hello-s3-error", "Fails a call when the endpoint has no extensions.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_hello(q) && !r.ok()) throw Failure{"no extensions"};
       };
     }},
    {"gives-up-on-hello", "HEL-4", "control.hello-passing-5xx", "Takes a transient failure for a lack of extensions.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_hello(q) && !r.ok()) r.status = 501;
       };
     }},
    {"omits-instance-header", "HEL-7", "control.hello-form", "Never sends x-amz-rdma-instance.", nullptr,
     [](ClientPolicy& p) { p.on_request = [](const Call&, Request& q) { q.headers.erase(wire::instance_header); }; }},
    {"keeps-ended-session", "HEL-8", "control.session-ended", "Only falls back when its session is unknown.", nullptr,
     [](ClientPolicy& p) { take_for_decline(p, control::ErrorCode::unknown_session); }},
    {"greets-too-often", "HEL-9", "control.session-never-known",
     "Opens 20 sessions for one request, if each is rejected.", nullptr,
     [](ClientPolicy& p) {
       remove_retry_limits(p);
       p.on_release = [](const Call&, Offer&) { io::pause_for(io::Milliseconds(200)); };
       p.on_offer = [](const Call& call, Offer&) {
         if (call.tokens_sent == 20) throw Failure{"no session is accepted"};
       };
     }},
    {"sends-wrong-direction", "OWT-1", "control.ow1-form", "Gives every token the direction `put`.", nullptr,
     [](ClientPolicy& p) {
       p.on_offer = [](const Call&, Offer& offer) { offer.token.direction = wire::Direction::put; };
     }},
    {"sends-empty-segment", "OWT-1", "control.ow1-form", "Ends its tokens with an empty segment.", nullptr,
     [](ClientPolicy& p) { p.on_offer = [](const Call&, Offer& offer) { offer.token.segments.emplace_back(); }; }},
    {"repeats-sequence", "OWT-7", "control.ow1-form", "Numbers the tokens of each call from 1.", nullptr,
     [](ClientPolicy& p) {
       p.on_offer = [](const Call& call, Offer& offer) { offer.token.sequence = call.tokens_sent + 1; };
     }},
    {"trusts-decline", "OWT-8", "control.decline-is-not-released",
     "Takes a decline for the release of an ow1 token's window.", nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call&, Offer& offer) {
         if (offer.session && wire::outcome_of(offer.response) == Outcome::declined) offer.revoke = false;
       };
     }},
    {"omits-guard", "OWT-10", "control.ow1-form", "Sends an ow1 PUT with no guard.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (wire::has_guard(q)) q.headers.erase("content-md5");
       };
     }},
    {"falls-back-with-guard", "OWT-10", "control.guard-refused", "Keeps the guard on a fallback PUT.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (q.method == "PUT" && is_fallback(call, q)) q.headers.set("Content-MD5", std::string(wire::put_guard));
       };
     }},
    {"expects-other-psn", "RC-3", "control.rc-ready", "Expects another PSN than it sent.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) { edit_connect(q, [](auto& connect) { connect.psn ^= 0x5555; }); };
     }},
    {"repeats-connect", "RC-6", "control.rc-reconnects",
     "Connects again with the first queue pair number and PSN of the session.", nullptr,
     [](ClientPolicy& p) {
       const auto first = std::make_shared<control::ConnectT>();
       const auto mutex = std::make_shared<std::mutex>();
       p.on_request = [=](const Call&, Request& q) {
         edit_connect(q, [&](auto& connect) {
           const std::lock_guard lock(*mutex);
           if (first->session != connect.session) *first = connect;
           connect = *first;
         });
       };
     }},
    {"never-reconnects", "RC-7", "control.rc-reconnects", "Only falls back when its connection is lost.", nullptr,
     [](ClientPolicy& p) { take_for_decline(p, control::ErrorCode::connection_lost); }},
    {"connects-each-time", "RC-8", "control.rc-reuses-connection",
     "Opens a connection for every transfer, and closes none.", nullptr, use_client<ConnectsEachTime>},
    {"trusts-any-fence", "FEN-7", "control.fence-held-write", "Takes any answer to a fence for `clean`.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_control(q) && wire::parse_message(q.body).body.AsFence() != nullptr)
           r = wire::control_answer(wire::make_body(control::FencedT{.outcome = control::FenceOutcome::clean}));
       };
     }},
    {"never-fences", "FEN-8", "control.fence-first", "Revokes a standing registration without trying a fence.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (auto* settings = settings_of(c)) std::erase(settings->extensions, "fence");
       };
     }},
};

}  // namespace

const Table client_extensions = client_extensions_table;

}  // namespace objwire::mutants
