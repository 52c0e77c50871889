// A client's or a pair's case: the runner calls an adapter, whose requests pass through the proxy. This holds what its
// steps share: buffers, calls and queues.
#pragma once

#include "callers/adapter.hpp"
#include "callers/device_mirror.hpp"
#include "proxy/proxy.hpp"
#include "steps/case_runner.hpp"

namespace objwire::run {

class ClientCase final : public CaseRunner {
 public:
  struct CallerBuffer {
    Buffer buffer;
    bool standing = false;
    std::optional<std::size_t> user;  // The last call that it was given to, once that has returned.
    wire::Span pages;                 // In the adapter's memory. Empty for a pooled buffer.
    std::optional<trace::Stamp> remapped;
  };
  struct Progress {
    std::uint32_t command = 0;
    std::size_t call = 0;
  };

  struct Queue {
    std::string label;
    bool deadline = false;
    CallerBuffer& caller;
    trace::Call opening;
    Progress progress;
    bool open = false;
  };

  /// `builtin_server` is null for a pair, whose server is the lab's.
  ClientCase(Lab& lab, const Case& which, Adapter& adapter, peers::Server* builtin_server);
  ~ClientCase() override;

  void run_for_role(const Step& step) override { step.run_in_client_case(*this); }
  std::uint64_t adjusted(std::uint64_t size) const override;

  Adapter& adapter() { return adapter_; }
  Proxy& proxy() { return proxy_; }
  /// Null for a pair.
  peers::Server* builtin_server() { return builtin_server_; }

  /// The client's settings and a buffer, as a command gives them.
  std::unique_ptr<adapter::ClientT> client() const;
  std::unique_ptr<adapter::BufferT> span(const char* data, std::uint64_t size);
  /// For a command that has a `deadline`, if the adapter can set one: the deadline, and how long its answer may take.
  std::uint32_t deadline_ms(bool deadline) const;
  io::Milliseconds answer_limit(bool deadline) const;

  /// A new buffer for a payload of this length, or the one that `spec` reuses. Later steps can reuse it by this label.
  CallerBuffer& buffer_for(const std::string& label, const vector::WindowSpec& spec, bool for_put,
                           std::uint64_t length);
  /// The call that had the buffer has returned.
  void take_back(CallerBuffer& caller, std::size_t call);
  /// No buffer is made or reused while the function runs.
  void with_buffers(const std::function<void(const std::list<CallerBuffer>&)>& use);
  /// Has the client make or end the standing registration that pooled buffers lie in. Returns whether it did.
  bool set_registration(const std::string& label, bool making);

  /// Records the call, sends the command, and records its answer. Returns the call's index.
  std::size_t make_call(trace::Call call, adapter::CommandT command, io::Milliseconds limit, PendingRequest* pending);
  /// The same for a call of a batch or a queue, whose requests the proxy then assigns to `pending`.
  std::size_t call_through_proxy(const trace::Call& call, adapter::CommandT command, bool deadline,
                                 PendingRequest* pending);
  /// Nothing until its command has been sent.
  std::optional<Progress> progress_of(const PendingRequest& pending);

  void add_queue(Queue queue);
  /// The last one that a step with this label has opened. Throws Skip if there is none.
  Queue& queue_called(const std::string& label);
  std::size_t close_queue(Queue& queue, PendingRequest* pending);

  /// From now on, and until its trap is released, the NIC registers no memory for the client.
  void refuse_registrations(PendingRequest& pending);
  /// The object under this key no longer matches its stored checksum.
  void damage(const std::string& key);
  /// These three changes are undone when the case ends.
  void set_link(unsigned device, bool up, bool silent, bool declined);
  void break_dc();
  void rotate_credentials(const wire::Credentials& credentials);

 private:
  void prepare() override;
  void run_request(const RequestStep& step, PendingRequest& pending) override { step.call(*this, pending); }
  void await_release(PendingRequest& pending) override;
  void wind_down() override;
  void conclude() override;
  std::vector<std::string> usual_outcomes(const RequestStep& step) const override;
  bool opts_out(const std::set<std::string>& outcomes) const override;

  char* take_memory(std::uint64_t size);
  void close_buffer(CallerBuffer& caller);
  void remap(CallerBuffer& caller);
  std::uint64_t in_larger_parts(std::uint64_t size) const;
  void use_credentials(const wire::Credentials& credentials);

  Adapter& adapter_;
  peers::Server* builtin_server_;
  vector::Steps warm_up_;
  std::unique_ptr<DeviceMirror> mirror_;  // Null for host memory.
  std::list<CallerBuffer> buffers_;
  std::map<std::string, CallerBuffer*> by_label_;
  std::map<const PendingRequest*, Progress> progress_;
  std::list<Queue> queues_;
  std::vector<wire::Span> taken_;
  char* pool_ = nullptr;
  std::uint64_t pool_size_ = 0;
  std::uint64_t pool_used_ = 0;
  bool pool_registered_ = false;
  bool rotated_ = false;
  std::set<unsigned> links_down_;
  std::set<unsigned> links_declined_;
  nic::TrapId dc_trap_ = 0;
  std::set<std::string> damaged_keys_;
  const bool any_transport_;
  Proxy proxy_;
};

}  // namespace objwire::run
