// A few calls of any shape, with faults aimed at any of the requests that each call makes.
#include <fmt/core.h>

#include "explore/scenarios.hpp"

namespace objwire::explore {
namespace {

// These can strike any request. None of the faults in this file tells a client a lie that it could not notice.
const Options request_faults{R"({"request": "drop"})",
                             R"({"response": "drop"})",
                             R"({"response": "cut"})",
                             R"({"response": "garbage"})",
                             R"({"request": "answer", "status": 403, "code": "AccessDenied"})",
                             R"({"request": "answer", "status": 500, "code": "InternalError"})",
                             R"({"request": "answer", "status": 503, "code": "SlowDown"})",
                             R"({"set": {"Connection": "close"}})"};
const Options token_faults{
    R"({"request": "answer", "status": 501, "code": "NotImplemented"})",
    R"({"request": "answer", "status": 400, "code": "RDMANotSupported", "set": {"x-amz-rdma-reply": "501"}})",
    R"({"request": "answer", "status": 500, "code": "RDMATransferFailed"})",
    R"({"request": "answer", "status": 500, "code": "InternalError", "set": {"x-amz-rdma-reply": "200"}})",
    R"({"request": "answer", "status": 200, "set": {"x-amz-rdma-reply": "+200", "x-amz-rdma-bytes-transferred": "1"}})",
    R"({"request": "answer", "status": 200, "set": {"x-amz-rdma-reply": "201", "x-amz-rdma-bytes-transferred": "1"}})",
    R"({"set": {"x-amz-rdma-bytes-transferred": "4294967295"}})",
    R"({"set": {"x-amz-rdma-bytes-transferred": "1/1"}})"};
const Options get_faults{R"({"request": "strip-token"})",
                         R"({"request": "strip-token", "set": {"x-amz-rdma-reply": "501"}})",
                         R"({"request": "strip-token", "response": "cut"})",
                         R"({"remove": ["x-amz-rdma-bytes-transferred"]})", R"({"request": "duplicate"})"};
const Options put_faults{R"({"request": "answer", "status": 200})",
                         R"({"request": "answer", "status": 200, "set": {"x-amz-rdma-reply": "501"}})",
                         R"({"on": "complete", "request": "answer", "status": 200, "code": "InternalError"})"};
const Options transfer_faults{R"({"nic": "fail"})", R"({"nic": "cut", "after_bytes": 1000})", R"({"nic": "delay"})",
                              R"({"nic": "refuse-registration"})"};
const Options probes{R"("write": true)", R"("write": false)", R"("at": "before")", R"("at": "after")"};

class ClientScenario {
 public:
  ClientScenario(Chooser& chooser, vector::Role role, vector::Form form)
      : chooser_(chooser),
        draft_(role, form),
        has_own_server_(role == vector::Role::client),
        key_(chooser.chance(10) ? chooser.pick("key", object_keys) : object_keys.front()) {}

  Draft generate(const std::vector<std::string>& servers) {
    is_split_ = chooser_.chance(25);
    if (is_split_) draft_.set(R"({"part_size": "64KiB"})");
    if (chooser_.chance(10)) draft_.set(R"({"forbid_fallback": true})");
    if (chooser_.chance(10)) draft_.set(R"({"cold": true})");
    if (has_own_server_ && chooser_.chance(15))
      draft_.set(fmt::format(R"({{"server": "{}"}})", chooser_.pick("server", servers)));
    is_pooled_ = chooser_.chance(15);
    if (is_pooled_) draft_.add("register");
    if (chooser_.chance(95)) stored_ = add_payload("store");

    std::string last;
    for (std::uint64_t left = 1 + chooser_.below(2); left > 0; --left) {
      if (has_own_server_ && chooser_.chance(3)) draft_.add("rotate");
      if (chooser_.chance(3)) draft_.add("link", fmt::format(R"({{"device": {}, "up": false}})", chooser_.below(2)));
      last = chooser_.chance(60) ? get() : put();
    }
    if (is_pooled_ && has_own_server_ && chooser_.chance(30)) {
      draft_.add("deregister");
      probe(last, probes.front());
    }
    return draft_;
  }

 private:
  std::string add(std::string_view verb, std::string_view fields = "{}") {
    std::string label = draft_.add(verb, fields);
    if (key_ != object_keys.front()) draft_.vary(fmt::format(R"({{"key": {}}})", key_));
    return label;
  }

  std::string add_payload(std::string_view verb) {
    Options split_sizes{"65536", "65537", "131072"};
    // With a client's own smallest part, more parts than these would not fit the pool.
    if (!is_pooled_) split_sizes.insert(split_sizes.end(), {"200000", "400000"});
    const std::string size = chooser_.pick(fmt::format("{} size", verb), is_split_ ? split_sizes : payload_sizes);
    size_ = std::stoull(size);
    return add(verb, fmt::format(R"({{"size": {}}})", size));
  }

  void probe(const std::string& label, const std::string& fields) {
    draft_.add("probe", fmt::format(R"({{"of": "{}", {}}})", label, fields));
  }

  std::string get() {
    std::string label = add("get");
    if (chooser_.chance(35)) {
      const std::uint64_t offset = chooser_.below(size_ + 1);
      const std::uint64_t length = chooser_.chance(10) ? 0 : 1 + chooser_.below(size_ - offset + 1000);
      draft_.vary(fmt::format(R"({{"range": {{"offset": {}, "length": {}}}}})", offset, length));
    }
    if (!stored_.empty() && chooser_.chance(25)) {
      const std::string field = chooser_.pick("condition", {"version", "if_match", "if_none_match"});
      draft_.vary(fmt::format(R"({{"{}": "{}"}})", field, stored_));
    }
    if (chooser_.chance(30))
      draft_.vary(
          fmt::format(R"({{"window": {{"slack": {}}}}})", chooser_.pick("slack", {"1", "4096", "-1", "-1000"})));
    disturb(label, "get");
    return label;
  }

  std::string put() {
    std::string label = add_payload("put");
    if (chooser_.chance(30)) draft_.vary(chooser_.pick("metadata", object_metadata));
    if (chooser_.chance(25)) draft_.vary(chooser_.pick("checksum", checksum_kinds));
    disturb(label, "put");
    return label;
  }

  // Which of the call's requests a fault strikes. A call that is not split makes several only if it tries again.
  std::string aim(const char* on, bool follows_a_fault) {
    const std::uint64_t skip = is_split_ || follows_a_fault ? chooser_.below(is_split_ ? 5 : 2) : 0;
    return fmt::format(R"({{"on": "{}", "skip": {}{}}})", on, skip, chooser_.chance(60) ? R"(, "times": 1)" : "");
  }

  void add_fault(const std::string& kind, bool follows_a_fault) {
    const std::uint64_t family = chooser_.below(3);
    const Options& faults = family == 0     ? request_faults
                            : family == 1   ? token_faults
                            : kind == "get" ? get_faults
                                            : put_faults;
    draft_.add_fault(chooser_.pick(kind + " fault", faults), aim(family == 0 ? "any" : "token", follows_a_fault));
  }

  // Adds faults to the call that was added last, and then what happens while it waits and after it has ended.
  void disturb(const std::string& label, const std::string& kind) {
    if (is_pooled_) draft_.vary(R"({"window": {"pooled": true}})");
    if (chooser_.chance(15)) draft_.vary(R"({"window": {"misalign": 3}})");
    const std::uint64_t faults = chooser_.chance(75) ? 1 + chooser_.below(2) : 0;
    for (std::uint64_t count = 0; count < faults; ++count) add_fault(kind, count > 0);
    if (chooser_.chance(30)) {
      pause(label, kind, faults > 0);
    } else if (chooser_.chance(15)) {
      draft_.vary_step(chooser_.pick(kind + " transfer fault", transfer_faults));
    }
    if (has_own_server_ && chooser_.chance(50)) probe(label, kind == "get" ? probes[0] : probes[1]);
  }

  void pause(const std::string& label, const std::string& kind, bool follows_a_fault) {
    const std::string where = chooser_.pick(kind + " pause", {"request", "response", "nic"});
    if (where == "nic") {
      draft_.vary_step(R"({"nic": "hold"})");
    } else {
      draft_.add_fault(fmt::format(R"({{"{}": "stall"}})", where), aim("any", follows_a_fault));
    }
    const std::string meanwhile =
        chooser_.pick(kind + " meanwhile", {"store", "cancel", "deadline", "probe", "neighbour"});
    if (meanwhile == "store") add_payload("store");
    if (meanwhile == "cancel") draft_.act_on("cancel", label);
    if (meanwhile == "deadline") {
      // Without that capability the call would take all of the client's own time-out.
      draft_.need("deadline");
      draft_.vary(R"({"deadline": true})");
    }
    if (meanwhile == "cancel" || meanwhile == "deadline") draft_.act_on("wait", label);
    if (meanwhile == "probe" && has_own_server_) probe(label, chooser_.pick(kind + " probe", probes));
    // A held operation would keep a neighbour on the same queue pair waiting.
    if (meanwhile == "neighbour" && where != "nic") {
      draft_.need("concurrent");
      draft_.add("put", R"({"key": "neighbour"})");
      if (is_pooled_) draft_.vary(R"({"window": {"pooled": true}})");
      add_fault("put", false);
    }
    draft_.act_on("release", label);
    draft_.act_on("wait", label);
  }

  Chooser& chooser_;
  Draft draft_;
  const bool has_own_server_;
  const std::string key_;  // The key, written as JSON.
  std::string stored_;     // The label of the first store.
  std::uint64_t size_ = 100'000;
  bool is_split_ = false;
  bool is_pooled_ = false;
};

}  // namespace

Draft client_scenario(Chooser& chooser, vector::Role role, vector::Form form, const std::vector<std::string>& servers) {
  return ClientScenario(chooser, role, form).generate(servers);
}

}  // namespace objwire::explore
