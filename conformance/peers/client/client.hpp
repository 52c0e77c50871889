// The suite's client for one endpoint. Thread-safe. A call that does not complete throws a Failure.
#pragma once

#include "bindings/ow1/reads.hpp"
#include "peers/client/extensions.hpp"
#include "peers/client/memory.hpp"

namespace objwire::peers {

/// One token, and what became of it.
struct Offer {
  Path* path = nullptr;
  std::shared_ptr<ClientSession> session;  // Null for a text token.
  std::shared_ptr<Connection> connection;
  Window window;
  wire::Token token;

  std::optional<trace::Response> response;
  bool in_doubt = true;
  bool revoke = true;  // Unless a successful fence makes that needless.
  bool revoked_meanwhile = false;
};

/// The successful end of one object request.
struct Delivery {
  trace::Response response;
  std::optional<std::uint64_t> moved;  // By RDMA. Otherwise a GET's payload is the response's body.
};

struct ClientSetup {
  const adapter::ClientT& settings;
  CredentialProvider& credentials;
  const std::vector<std::shared_ptr<io::Device>>& devices;
  const ClientPolicy& policy;
};

/// ClientPolicy::make_client can supply a subclass.
class Client {
 public:
  explicit Client(const ClientSetup& setup);
  virtual ~Client() = default;

  /// Returns the bytes delivered.
  virtual std::uint64_t get(Call& call);
  /// Throws unless the first `length` bytes of the buffer, which are a whole object, match its stored checksum.
  void verify(Call& call, std::uint64_t length);
  void put(Call& call);
  /// Returns which reads were delivered.
  std::vector<bool> read_batch(Call& call, const std::vector<trace::ObjectName>& objects,
                               const std::vector<trace::Read>& reads);
  /// The client has to outlive the queue.
  std::shared_ptr<ClientQueue> open_queue(Call& call, const std::vector<trace::ObjectName>& objects,
                                          std::uint32_t slots, std::uint32_t lifetime_ms);
  void register_buffer(std::span<char> buffer);
  void deregister_buffer(std::span<char> buffer) { memory_.end_standing(buffer); }
  void close() { extensions_.disconnect_all(); }

 protected:
  enum class Next { deliver, retry, retry_after_failure, fall_back };
  /// For each read, the ETag of the version that it came from, or nothing if it was not delivered.
  using ReadVersions = std::vector<std::optional<std::string>>;

  /// One object request, by RDMA or else over HTTP. `plain` has neither a token nor a body.
  virtual Delivery transfer(Call& call, trace::Request plain, std::span<char> memory);
  /// Fills in the offer, or says what to do instead. Throws io::Error if the device refuses.
  virtual std::optional<Next> prepare(Call& call, const trace::Request& plain, std::span<char> memory, Offer& offer);
  /// Decides what follows a response which says that the RDMA operations failed.
  virtual Next after_failed_transfer(const Offer& offer);
  /// Some servers decline a token whose address they cannot resolve (PATH-6).
  virtual void after_decline(const Offer& offer) { paths_.note_failure(*offer.path); }
  /// Carries out as many reads as fit one ReadBatch, by that message or else over HTTP.
  virtual ReadVersions fetch_reads(Call& call, const std::vector<trace::ObjectName>& objects,
                                   std::span<const trace::Read> reads);

  /// Fetches the call's range, or the whole object, in as many requests as it takes. `ranged` says whether the first
  /// one has a Range.
  std::uint64_t get_ranges(Call& call, bool ranged);
  Paths& paths() { return paths_; }
  /// Records that the server understands tokens, so that a PutObject may carry one.
  void note_support() { support_is_proven_ = true; }

 private:
  friend class ClientQueue;

  // get.cpp
  std::uint64_t get_part(Call& call);

  // batch.cpp
  /// Sends a ReadBatch or an OpenQueue, which `write` makes for each new offer, until an answer fits. `settle` ends
  /// each offer, and is told whether it did. Nothing if the feature cannot be used.
  std::optional<control::BodyUnion> send_read_request(Call& call, std::string_view feature,
                                                      const std::function<control::BodyUnion(Offer&)>& write,
                                                      const std::function<void(Offer&, bool)>& settle);
  std::optional<std::string> read_over_http(Call& call, trace::ObjectName object, const trace::Read& read);

  // put.cpp
  void put_parts(Call& call);

  // request.cpp
  /// The most that one request carries.
  std::uint64_t piece_size(std::uint64_t total) const;
  Next attempt(Call& call, const trace::Request& plain, std::span<char> memory, Offer& offer);
  void release(const Call& call, const trace::Request& request, Offer& offer);
  /// Revokes or fences the window, as `offer.in_doubt` demands.
  void release(const Call& call, Offer& offer);
  Next next_step(const trace::Request& request, const Offer& offer);
  bool may_fall_back() const { return policy_.falls_back && !settings_.forbid_fallback; }

  const adapter::ClientT settings_;
  const ClientPolicy& policy_;
  const Endpoint endpoint_;
  Paths paths_;
  Memory memory_;
  Extensions extensions_;
  std::atomic<bool> support_is_proven_;
  std::atomic<bool> prefers_rc_ = false;  // Since the last transfer that failed was over DC (RC-9).
};

}  // namespace objwire::peers
