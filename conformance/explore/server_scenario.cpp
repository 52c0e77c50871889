// A few operations on one object, each with odd but legal requests, bad tokens and faults of the NIC.
#include <fmt/core.h>

#include "explore/scenarios.hpp"

namespace objwire::explore {
namespace {

const Options windows{R"({"misalign": 1})",
                      R"({"misalign": 4093})",
                      R"({"pooled": true})",
                      R"({"exact": true})",
                      R"({"address": 0})",
                      R"({"address": "0xffffff00"})",
                      R"({"device": 1})",
                      R"({"ipv6": true})",
                      R"({"flaw": "revoked"})",
                      R"({"flaw": "short-region"})",
                      R"({"flaw": "wrong-direction"})",
                      R"({"flaw": "wrong-rkey"})"};
const Options slacks{"1", "4096", "100000", "-1", "-1000"};
const Options text_edits{R"({"truncate": 80})",
                         R"({"truncate": 25})",
                         R"({"suffix": "x"})",
                         R"({"suffix": ":00"})",
                         R"({"size": "0001000g"})",
                         R"({"size": "-0000001"})",
                         R"({"size": "0x001000"})",
                         R"({"size": "100001000"})",
                         R"({"flag": "2"})",
                         R"({"rkey": ""})",
                         R"({"address": "ffffffffffffffff", "size": "00001000"})",
                         R"({"literal": ""})",
                         R"({"literal": "zz9.AAEC"})",
                         R"({"twice": true})",
                         R"({"long": true})",
                         R"({"upper_case": true})"};
const Options signings{"token-unsigned", "wrong", "unknown-key", "expired", "anonymous"};
const Options manners{R"({"empty_hash": true})",
                      R"({"upper_case_headers": true})",
                      R"({"keep_alive": true})",
                      R"({"presigned": true})",
                      R"({"headers": {"x-amz-rdma-agent": "cuobj"}})",
                      R"({"query": {"x-id": "Transfer"}})"};
const Options nic_faults{R"({"nic": "fail"})", R"({"nic": "delay"})", R"({"nic": "cut"})",
                         R"({"nic": "cut", "after_bytes": 1000})"};

class ServerScenario {
 public:
  ServerScenario(Chooser& chooser, vector::Form form)
      : chooser_(chooser),
        draft_(vector::Role::server, form),
        is_text_(form == vector::Form::text),
        key_(chooser.chance(15) ? chooser.pick("key", object_keys) : object_keys.front()) {}

  Draft generate() {
    if (chooser_.chance(90)) store();
    for (std::uint64_t left = 1 + chooser_.below(3); left > 0; --left) {
      const std::string operation = chooser_.chance(70) ? chooser_.pick("transfer", {"get", "put"})
                                                        : chooser_.pick("operation", {"upload", "request", "race"});
      if (operation == "get") get();
      if (operation == "put") put();
      if (operation == "upload") upload();
      if (operation == "request") other_request();
      if (operation == "race") race();
    }
    // Whatever went before must not have harmed the server.
    if (chooser_.chance(50)) add("get");
    return draft_;
  }

 private:
  std::string add(std::string_view verb, std::string_view fields = "{}") {
    std::string label = draft_.add(verb, fields);
    if (key_ != object_keys.front()) draft_.vary(fmt::format(R"({{"key": {}}})", key_));
    return label;
  }

  std::string add_payload(std::string_view verb) {
    const std::string size = chooser_.pick(fmt::format("{} size", verb), payload_sizes);
    size_ = std::stoull(size);
    return add(verb, fmt::format(R"({{"size": {}}})", size));
  }

  /// In `percent` of all calls, merges `shape` into the last step, with one of the options in place of its {}.
  bool maybe(unsigned percent, std::string_view topic, const Options& options, std::string_view shape = "{}") {
    if (!chooser_.chance(percent)) return false;
    draft_.vary(fmt::format(fmt::runtime(shape), chooser_.pick(topic, options)));
    return true;
  }

  void store() {
    if (chooser_.chance(4)) {
      stored_ = add("store", R"({"parts": ["5MiB", 12345]})");
      size_ = (5 << 20) + 12345;
      has_parts_ = true;
      return;
    }
    stored_ = add_payload("store");
    maybe(25, "stored metadata", object_metadata);
    maybe(25, "stored checksum", checksum_kinds);
  }

  std::string range() {
    const std::uint64_t first = chooser_.below(size_ + 1);
    const std::uint64_t last = first + chooser_.below(size_ - first + 1);
    const std::string shape =
        chooser_.pick("range", {"{0}-{1}", "{0}-{0}", "0-{1}", "{0}-", "-{2}", "{0}-9999999999", "{3}-"});
    return "bytes=" + fmt::format(fmt::runtime(shape), first, last, last + 1, size_);
  }

  void get() {
    const std::string label = add("get");
    if (has_parts_ && chooser_.chance(60)) {
      maybe(100, "part", {"1", "2", "3"}, R"({{"part": {}}})");
    } else if (chooser_.chance(40)) {
      draft_.vary(fmt::format(R"({{"range": "{}"}})", range()));
    }
    if (!stored_.empty() && chooser_.chance(15))
      draft_.vary(fmt::format(R"({{"{}": "{}"}})", chooser_.pick("condition", {"if_match", "if_none_match"}), stored_));
    maybe(15, "get header", {R"({"x-amz-checksum-mode": "ENABLED"})", R"({"If-Match": "\"stale\""})"},
          R"({{"headers": {}}})");
    maybe(30, "slack", slacks, R"({{"window": {{"slack": {}}}}})");
    disturb(label, "get");
  }

  void put() {
    const std::string label = add_payload("put");
    if (maybe(35, "put checksum", checksum_kinds)) {
      draft_.vary(chooser_.chance(50) ? R"({"twin": true, "wrong_checksum": true})" : R"({"twin": true})");
    } else if (maybe(25, "put metadata", object_metadata)) {
      draft_.vary(R"({"twin": true})");
    } else {
      maybe(15, "put refusal",
            {R"({"headers": {"If-Match": "\"stale\""}, "twin": true})", R"({"missing_bucket": true})"});
    }
    disturb(label, "put");
  }

  // Only the last part of an upload may be smaller than 5 MiB.
  void upload() {
    add("request", R"({"operation": "create", "plain": true})");
    const bool has_two_parts = chooser_.chance(20);
    if (has_two_parts) add("put", R"({"part": 1, "size": "5MiB"})");
    for (std::uint64_t attempts = 1 + chooser_.below(2); attempts > 0; --attempts) {
      const std::string label = add_payload("put");
      draft_.vary(has_two_parts ? R"({"part": 2})" : R"({"part": 1})");
      disturb(label, "part");
    }
    add("request", R"({"operation": "complete", "plain": true})");
  }

  void other_request() {
    const std::string operation = chooser_.pick("request", {"head", "list", "tagging", "delete"});
    add("request", fmt::format(R"({{"operation": "{}"}})", operation));
    if (is_text_) maybe(30, "request token", text_edits, R"({{"token": {}}})");
  }

  void race() {
    add("get");
    draft_.vary_step(R"({"times": 3})");
    add("put", fmt::format(R"({{"size": {}}})", size_));
    if (chooser_.chance(50)) draft_.vary(R"({"key_per_copy": true})");
    draft_.vary_step(R"({"times": 3})");
    draft_.join_last(2);
  }

  // Makes the transfer that was added last odd, bad or unlucky.
  void disturb(const std::string& label, const std::string& kind) {
    maybe(25, kind + " manner", manners);
    const bool has_odd_window = maybe(30, kind + " window", windows, R"({{"window": {}}})");
    if (is_text_ && maybe(15, kind + " token", text_edits, R"({{"token": {}}})")) return;
    if (maybe(10, kind + " signing", signings, R"({{"signing": "{}"}})") || has_odd_window) return;
    if (chooser_.chance(20)) return draft_.vary_step(chooser_.pick(kind + " fault", nic_faults));
    if (chooser_.chance(25)) hold(label, kind);
  }

  void hold(const std::string& label, const std::string& kind) {
    draft_.vary(R"({"keep_alive": null})");
    draft_.vary_step(fmt::format(R"({{"nic": "{}"}})", chooser_.pick(kind + " hold", {"hold", "hold-last"})));
    const std::string meanwhile =
        chooser_.pick(kind + " meanwhile", {"store", "get", "time_out", "cancel", "revoke", "settle"});
    if (meanwhile == "store") {
      add_payload("store");
    } else if (meanwhile == "get") {
      add("get");
    } else {
      draft_.act_on(meanwhile, label);
    }
    if (meanwhile == "time_out") draft_.act_on("settle", label);
    draft_.act_on("release", label);
    draft_.act_on("wait", label);
  }

  Chooser& chooser_;
  Draft draft_;
  const bool is_text_;
  const std::string key_;  // The key, written as JSON.
  std::string stored_;     // The label of the first store.
  std::uint64_t size_ = 100'000;
  bool has_parts_ = false;
};

}  // namespace

Draft server_scenario(Chooser& chooser, vector::Form form) { return ServerScenario(chooser, form).generate(); }

}  // namespace objwire::explore
