// Runs the steps of one case, and gives them what they need in every role.
#pragma once

#include <exception>
#include <list>
#include <thread>

#include "lab/case_bucket.hpp"
#include "proxy/pending_request.hpp"
#include "proxy/upstream.hpp"
#include "steps/case.hpp"
#include "steps/step.hpp"

namespace objwire::run {

/// How long the runner watches for what should not happen.
inline constexpr int quiet_period_ms = 150;

struct CaseRecord {
  trace::Trace trace;
  std::optional<Skip> skip;               // Why the case did not show what it is about.
  std::optional<std::string> unexpected;  // An outcome that the vector rules out.
  std::optional<std::string> error;       // The harness failed.
  bool server_hung = false;
};

class CaseRunner {
 public:
  /// `builtin_server` is null if the server is the lab's.
  CaseRunner(Lab& lab, const Case& which, peers::Server* builtin_server);
  virtual ~CaseRunner() = default;

  /// Runs every step, and then brings everything to rest.
  CaseRecord run();

  // The rest is for steps.
  Lab& lab() { return lab_; }
  const Case& test_case() const { return case_; }
  const std::string& key_prefix() const { return key_prefix_; }
  const std::string& bucket() const { return upstream_.bucket; }
  Recorder& recorder() { return recorder_; }
  Upstream& upstream() { return upstream_; }

  /// Calls the step's action for this case's role.
  virtual void run_for_role(const Step& step) = 0;

  /// Starts one copy of a request on a thread of its own.
  PendingRequest& start(const RequestStep& step, unsigned copy);
  /// The requests of every step that has this label.
  std::vector<PendingRequest*> requests_of(const std::string& label);
  /// Waits for its end, and throws what it threw.
  void join(PendingRequest& pending);
  /// Waits until each has stopped where it is held or stalled.
  void await_pauses(std::vector<PendingRequest*> waiting);
  /// Releases the request, and waits for the work that this starts.
  void release(PendingRequest& pending);
  /// The server no longer has to wait for what is held.
  void end_hold(PendingRequest& pending);
  void end_all_holds();
  /// Arms the request's NIC fault for a window.
  void arm(PendingRequest& pending, const trace::Window& window, std::uint64_t length);

  /// A vector's size, made long enough for the peer to use RDMA.
  virtual std::uint64_t adjusted(std::uint64_t size) const { return size; }
  /// A step's size or else the case's, adjusted.
  std::uint64_t size_of(std::optional<std::uint64_t> size) const { return adjusted(size.value_or(case_.size)); }
  /// A number, a payload or poison that no other step of the run has.
  std::uint64_t next_tag();
  trace::Content fresh_payload(std::uint64_t size);
  trace::Content fresh_poison(std::uint64_t size);

  /// The most bytes that a GET of this key can select, going by what the steps have stored.
  std::uint64_t selected_size(const std::string& key, const std::optional<wire::ByteRange>& range, std::uint32_t part);
  void note_size(const std::string& key, std::uint64_t size);
  void note_stored(const std::string& label, const std::string& key, const std::vector<std::uint64_t>& part_sizes,
                   const trace::Response& response);
  /// The ETag and the version that the `store` with this label got. Each is empty if the label is.
  std::string etag_of(const std::string& label);
  std::string version_of(const std::string& label, const std::string& key);

 protected:
  virtual void prepare() {}
  /// Runs a request to its end, on its own thread.
  virtual void run_request(const RequestStep& step, PendingRequest& pending) = 0;
  /// Waits for whatever a release has set going, beyond the NIC's operations.
  virtual void await_release(PendingRequest&) {}
  /// Closes the queues that are still open, once every request has ended.
  virtual void wind_down() = 0;
  /// Takes the last look at the memory, once nothing runs.
  virtual void conclude() = 0;
  /// The outcomes that a step is about, where the vector names none.
  virtual std::vector<std::string> usual_outcomes(const RequestStep& step) const = 0;
  /// Whether this outcome is a permitted way of not doing what the case is about.
  virtual bool opts_out(const std::set<std::string>& outcomes) const = 0;

  Lab& lab_;
  const Case& case_;
  const std::string key_prefix_;
  Recorder recorder_;
  Upstream upstream_;
  std::mutex mutex_;  // It guards the maps here and in subclasses.

 private:
  struct StartedRequest : PendingRequest {
    const RequestStep* step = nullptr;
  };

  void begin_hold(PendingRequest& pending);
  bool is_holding();
  void give_way();
  void let_go(PendingRequest& pending);
  void come_to_rest();
  void check_outcomes(CaseRecord& recording);

  std::optional<CaseBucket> bucket_;
  std::list<StartedRequest> started_;
  const io::Clock::duration held_at_start_ = lab_.holds.total();
  std::mutex holding_mutex_;
  std::set<PendingRequest*> holding_;   // Those whose held operations keep the server under test waiting.
  std::atomic<bool> gave_way_ = false;  // The holds were ended early, since a request was waiting for them.
  bool left_waiting_ = false;           // A step went ahead before an earlier one had reached its pause.
  std::atomic<std::uint64_t> tags_ = 0;
  std::map<std::string, std::uint64_t> sizes_;
  std::map<std::string, std::vector<std::uint64_t>> part_sizes_;
  std::map<std::string, trace::Response> stored_;  // The key is the step's label.
};

}  // namespace objwire::run
