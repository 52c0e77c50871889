// The step interpreter: what the vectors of every role have in common.
#pragma once

#include <exception>
#include <list>
#include <thread>

#include "proxy/pending_request.hpp"
#include "proxy/upstream.hpp"
#include "steps/case.hpp"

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
  CaseRunner(Lab& lab, const Case& which, peers::Server* own_server);
  virtual ~CaseRunner() = default;

  /// Runs every step, and then brings everything to rest.
  CaseRecord play();

 protected:
  virtual void prepare() {}
  /// Runs a get, put or request to its end, on the flight's own thread.
  virtual void fly(PendingRequest& flight) = 0;
  /// Runs a step that only this role has.
  virtual void act(const vector::Step& step) = 0;
  /// Waits for whatever a release has set going, beyond the NIC's operations.
  virtual void await_release(PendingRequest&) {}
  /// Closes the queues that are still open, once every flight has ended.
  virtual void wind_down() = 0;
  /// Takes the last look at the memory, once nothing runs.
  virtual void conclude() = 0;
  /// The outcomes that a step is about, where the vector names none.
  virtual std::vector<std::string> usual_outcomes(const vector::Step& step) const = 0;
  /// Whether this outcome is a permitted way of not doing what the case is about.
  virtual bool opts_out(const std::set<std::string>& outcomes) const = 0;
  /// A vector's size, made long enough for the peer to use RDMA.
  virtual std::uint64_t adjusted(std::uint64_t size) const { return size; }

  void run_step(const vector::Step& step);
  std::vector<PendingRequest*> flights(const std::string& label);
  void join(PendingRequest& flight);
  std::uint64_t size_of(const vector::Step& step) const { return adjusted(step.size.value_or(case_.size)); }
  /// A payload or poison that no other step of the run has.
  trace::Content fresh_payload(std::uint64_t size);
  trace::Content fresh_poison(std::uint64_t size);
  /// The most bytes that a GET of this key can select, going by what the steps have stored.
  std::uint64_t selected_size(const std::string& key, const std::optional<wire::ByteRange>& range, std::uint32_t part);
  void note_size(const std::string& key, std::uint64_t size);
  /// A step's headers, with the conditions that name other steps.
  trace::Headers headers_of(const vector::Step& step);
  std::string version_of(const vector::Step& step, const std::string& key);
  /// The objects of a batch or a queue, and some reads of them, as a step lays them out.
  std::vector<trace::ObjectName> objects_of(const vector::Step& step);
  std::vector<trace::Read> reads_of(const PendingRequest& flight, const std::vector<trace::ObjectName>& objects);
  /// The size of the window of a batch with these reads, or of a queue.
  static std::uint64_t window_size(const vector::Step& step, const std::vector<trace::Read>& reads);
  /// Arms the step's NIC fault for a window.
  void arm(PendingRequest& flight, const trace::Window& window, std::uint64_t length);

  Lab& lab_;
  const Case& case_;
  const std::string key_prefix_;
  Recorder recorder_;
  Upstream upstream_;
  std::mutex mutex_;  // For the maps here and in subclasses.

 private:
  void run_together(const vector::Step& step);
  void store(const vector::Step& step, unsigned copy);
  std::string key_of(const vector::Step& step, unsigned copy) const;
  PendingRequest& launch(const vector::Step& step, unsigned copy);
  void await_pauses(std::vector<PendingRequest*> waiting);
  void begin_hold(PendingRequest& flight);
  void end_hold(PendingRequest& flight);
  bool is_holding();
  void give_way();
  void let_go(PendingRequest& flight);
  void release(PendingRequest& flight);
  void come_to_rest();
  void check_outcomes(CaseRecord& recording);
  std::uint64_t next_tag();

  std::list<PendingRequest> flights_;
  const io::Clock::duration held_at_start_ = lab_.holds.total();
  std::mutex holding_mutex_;
  std::set<PendingRequest*> holding_;   // Those whose held operations keep the server under test waiting.
  std::atomic<bool> gave_way_ = false;  // The holds were ended early, since a request was waiting for them.
  bool left_waiting_ = false;           // A step went ahead before an earlier one had reached its pause.
  std::atomic<std::uint64_t> tags_ = 0;
  std::map<std::string, std::uint64_t> sizes_;
  std::map<std::string, std::vector<std::uint64_t>> part_sizes_;
  std::map<std::string, trace::Response> stored_;  // By label.
};

}  // namespace objwire::run
