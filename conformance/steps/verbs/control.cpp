#include <future>

#include "peers/random.hpp"
#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

// Together they stay within the time that a server has to answer.
constexpr int look_up_start_ms = 2000;
constexpr int look_up_hold_ms = 5000;

struct ControlStep final : RequestStep {
  enum class Hash { right, unsigned_payload, of_other_body };

  vector::MessageSpec message;
  TokenOptions options;
  trace::Headers headers;
  std::optional<std::uint64_t> length;
  std::string identifier;
  Hash hash = Hash::right;
  bool beside_look_up = false;

  void declare(Fields& fields) override {
    message.declare(fields);
    fields.label("session", options.token.session, "The `Hello` whose session is used, in place of the case's own.");
    fields.label("connection", options.token.connection, "The `Connect` whose connection is meant.");
    fields.add("device", options.window.device, "The number of the RDMA device that a `Connect` offers.");
    fields.add("ipv6", options.window.ipv6, "A `Connect` names an IPv6 GID.");
    fields.add("headers", headers, "Headers to set. An empty value removes the header.");
    fields.add("length", length, "The body is cut, or padded with zeros, to this length.").at_most(1 << 20);
    fields.add("identifier", identifier, "Four characters that replace the file identifier `OWC1`.");
    fields.choice("hash", hash, {"right", "unsigned", "of-other-body"}, "The payload hash that is signed.");
    fields.add("beside_look_up", beside_look_up,
               "A `Connect` is sent while the emulated NIC holds the server's look-up of the address in another.");
    vector::declare_signing(fields, options.token.signing);
    fields.then([this](vector::Reader& reader, vector::Scope&) {
      if (!identifier.empty() && identifier.size() != 4) reader.fail("an identifier has four characters");
      if (beside_look_up && message.type != "Connect") reader.fail(R"("beside_look_up" is only for a Connect)");
    });
  }

  void add_needs(Needs& needs, DryRun&) const override {
    needs.add_window(options.window);
    if (beside_look_up) needs.lab.push_back({LabNeed::Kind::nic_controls});
    if (beside_look_up) needs.monopolizes_server = true;
    if (message.type == "Fence") needs.sends_fence = true;
  }

  bool depends_on_form() const override { return false; }
  bool takes_faults() const override { return false; }
  PendingRequest::Kind kind() const override { return PendingRequest::Kind::control; }
  std::vector<std::string> usual_server_outcomes() const override {
    return {"welcome", "connected", "disconnected", "clean", "closed"};
  }

  void send(ServerCase& runner, PendingRequest& pending) const override {
    pending.outcomes.merge(beside_look_up ? send_beside_look_up(runner) : send_message(runner, label, options));
  }

  std::set<std::string> send_message(ServerCase& runner, const std::string& as, const TokenOptions& chosen) const {
    const auto encode = [this](const std::string& table, std::string_view instance) {
      return http_request(table, instance);
    };
    return runner.sessions().send_message(as, message.type, chosen, encode);
  }

  std::set<std::string> send_beside_look_up(ServerCase& runner) const {
    Lab& lab = runner.lab();
    TokenOptions nowhere = options;
    const std::string nowhere_label = "unreachable";
    nowhere.window.flaw = vector::WindowSpec::Flaw::unreachable;
    nowhere.address_seed = static_cast<std::uint32_t>(peers::random_number());
    const io::Device& device = *lab.devices.at(options.window.device);
    const auto own = device.address(family_for(device, options.window)).value();
    const nic::TrapId trap = lab.nic->fabric().arm(
        {.action = nic::Trap::Action::hold_look_up, .gid = as_named(own, nowhere.window, nowhere.address_seed).gid});

    auto unreachable = std::async(std::launch::async, [&] { return send_message(runner, nowhere_label, nowhere); });
    const auto is_answered = [](const auto& sent, io::Milliseconds limit) {
      return sent.wait_for(limit) == std::future_status::ready;
    };
    io::poll_until(io::after(lab.scaled(look_up_start_ms)),
                   [&] { return lab.nic->has_caught(trap) || is_answered(unreachable, {}); });
    const bool is_held = lab.nic->has_caught(trap);
    auto reachable = std::async(std::launch::async, [&] { return send_message(runner, label, options); });
    const bool waited = !is_answered(reachable, lab.scaled(look_up_hold_ms));
    lab.nic->fabric().release(trap);
    unreachable.get();
    std::set<std::string> outcomes = reachable.get();
    if (!is_held) throw Skip("the server looked up no address for a Connect");
    runner.recorder().with([&](trace::Trace& trace) {
      for (trace::Exchange& exchange : trace.served) {
        if (exchange.step == label) exchange.waited_for_look_up = waited;
        if (exchange.step == nowhere_label) exchange.look_up_failed = true;
      }
    });
    return outcomes;
  }

  trace::Request http_request(const std::string& table, std::string_view instance) const {
    std::string body = message.encode(table).str();
    body.replace(4, identifier.size(), identifier);
    body.resize(length.value_or(body.size()));
    trace::Request request = wire::control_request(trace::Content(body), instance);
    if (hash != Hash::right) {
      request.headers.set(wire::payload_hash_header,
                          std::string(hash == Hash::of_other_body ? wire::empty_hash : wire::unsigned_payload));
    }
    override_headers(request, headers);
    return request;
  }
};

}  // namespace

Verb control_verb() { return make_verb<ControlStep>("control", Roles::server, "Sends a control request."); }

}  // namespace objwire::run
