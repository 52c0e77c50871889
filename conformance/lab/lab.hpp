// What all the cases of a run share: the fabric, the credentials, and the server under test with its bucket.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "bindings/binding.hpp"
#include "io/http.hpp"
#include "io/nic.hpp"
#include "io/process.hpp"
#include "io/reserved_port.hpp"
#include "io/scratch_folder.hpp"
#include "lab/credentials.hpp"
#include "lab/hold_clock.hpp"
#include "lab/launched_server.hpp"
#include "lab/options.hpp"
#include "lab/plain_faults.hpp"
#include "lab/virtual_hosts.hpp"
#include "wire/sigv4.hpp"

namespace objwire::run {

/// The address of `options.endpoint`, with whom to trust.
io::Address endpoint_of(const Options& options);
/// The binding of the dialect that the options name. Throws if they name none.
std::shared_ptr<const wire::Binding> binding_of(const Options& options);
/// Throws unless a WRITE from the device to itself succeeds.
void check_loopback(const std::shared_ptr<io::Device>& device, io::Deadline deadline);

/// The constructor is the preflight: it throws io::Error, with what to do, if the run cannot start. The destructor
/// removes what the run made. Thread-safe.
class Lab {
 public:
  explicit Lab(Options chosen);
  ~Lab();

  const Options options;
  std::unique_ptr<io::Nic> nic;  // Null unless the fabric is the emulated one.
  std::vector<std::shared_ptr<io::Device>> devices;
  wire::Credentials credentials;
  std::optional<wire::Credentials> second_credentials;  // Another user's, whom the server may know.
  const io::ScratchFolder scratch;
  HoldClock holds;
  std::optional<io::Address> endpoint;  // Nothing when each case has the suite's own server.
  std::vector<io::Address> other_nodes;
  std::string bucket;
  std::string prefix;  // Every key of this run starts with it.
  const VirtualHosts virtual_hosts;
  std::shared_ptr<const wire::Binding> binding;  // These two are set before the first case.
  bool server_ignores_tokens = false;

  trace::Stamp stamp();
  io::Milliseconds scaled(int milliseconds) const;
  /// The time within which a server must answer. ERR-1 in spec/operations.md gives the same figures.
  io::Milliseconds answer_limit() const { return scaled(options.slow ? 120'000 : 10'000); }
  io::Deadline answer_deadline() const { return io::after(answer_limit()); }
  /// The time that a server has to start, and then again to become able to store.
  io::Milliseconds start_limit() const { return scaled(60'000); }
  /// For a program under test. The label tells its use of the NIC from others'.
  io::Environment environment(std::uint32_t label) const;
  static std::uint32_t new_label();

  /// Fresh credentials, for a client whose own are replaced.
  wire::Credentials issue_credentials();
  /// Every secret key and session token that a peer has been given.
  std::vector<std::string> secrets() const;
  /// Text from a peer, without the secrets that the peer was given.
  std::string redacted(const std::string& text) const;
  /// The names of objwire's own cuObject libraries that the programs under test have started.
  std::set<std::string> libraries_in_use() const;

  // These take a request as a trace holds it: path-style, and as Core spells it.
  std::string host_for(const trace::Request& request) const;
  /// The request as the server gets it. The suite's own server gets it unchanged.
  trace::Request as_sent(trace::Request request) const;
  /// Gives the request the signature of the form in which it is sent.
  void sign(trace::Request& request, const wire::Credentials& signer, std::time_t now, bool presigned = false) const;
  /// The node that the request's Host names, or else the first.
  const io::Address& node_for(const trace::Request& request) const;
  /// Whether the signature that a client gave its request would no longer fit it at the server.
  bool spoils_signature(const trace::Request& request) const;
  /// Adds a signature, and Host unless it has one, and returns the request as it is sent.
  trace::Request outgoing(trace::Request request) const;
  /// A signed request that is not part of any trace.
  trace::Response ask(trace::Request request);
  trace::Request bucket_creation(const std::string& name) const;
  /// Removes every object under `key_prefix`. Returns false if some may be left.
  bool remove_objects(const std::string& in_bucket, const std::string& key_prefix);

  /// The faults that the server under test has with no token. It is probed when this is first asked.
  trace::PlainFaults plain_faults();

  /// What is wrong with the server, if it has died or no longer answers.
  std::optional<std::string> server_trouble();
  /// The process group of a launched server.
  std::optional<pid_t> server_group() const { return server_ ? std::optional(server_->group()) : std::nullopt; }
  /// Kills a launched server, starts it again on the same port, and waits until it can store.
  void restart_server();
  /// Whether a launched server has used the emulated NIC.
  bool server_attached() { return nic->has_attached(server_label_); }

 private:
  void open_fabric();
  void start_server();
  void await_storage();
  void try_storage();
  void check_other_nodes();
  void undo_preflight();

  std::atomic<trace::Stamp> clock_ = 0;
  std::uint32_t server_label_ = new_label();
  std::optional<io::ReservedPort> port_;
  std::unique_ptr<LaunchedServer> server_;
  bool made_bucket_ = false;
  std::mutex plain_faults_mutex_;
  std::optional<trace::PlainFaults> plain_faults_;
  mutable std::mutex issued_mutex_;
  std::vector<std::string> issued_secrets_;
};

}  // namespace objwire::run
