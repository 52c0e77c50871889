#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

struct ControlStep final : RequestStep {
  enum class Hash { right, unsigned_payload, of_other_body };

  vector::MessageSpec message;
  TokenOptions options;
  trace::Headers headers;
  std::optional<std::uint64_t> length;
  std::string identifier;
  Hash hash = Hash::right;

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
    vector::declare_signing(fields, options.token.signing);
    fields.then([this](vector::Reader& reader, vector::Scope&) {
      if (!identifier.empty() && identifier.size() != 4) reader.fail("an identifier has four characters");
    });
  }

  void add_needs(Needs& needs, DryRun&) const override {
    needs.add_window(options.window);
    if (message.type == "Fence") needs.sends_fence = true;
  }

  bool depends_on_form() const override { return false; }
  bool takes_faults() const override { return false; }
  PendingRequest::Kind kind() const override { return PendingRequest::Kind::control; }
  std::vector<std::string> usual_server_outcomes() const override {
    return {"welcome", "connected", "disconnected", "clean", "closed"};
  }

  void send(ServerCase& runner, PendingRequest& pending) const override {
    const auto encode = [this](const std::string& table, std::string_view instance) {
      return http_request(table, instance);
    };
    pending.outcomes.merge(runner.sessions().send_message(label, message.type, options, encode));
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
