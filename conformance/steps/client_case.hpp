// A client's or a pair's case: the runner calls an adapter, whose requests pass through the proxy.
#pragma once

#include "callers/adapter.hpp"
#include "callers/device_mirror.hpp"
#include "proxy/proxy.hpp"
#include "steps/case_runner.hpp"

namespace objwire::run {

class ClientCase final : public CaseRunner {
 public:
  /// `own_server` is null for a pair, whose server is the lab's.
  ClientCase(Lab& lab, const Case& which, Adapter& adapter, peers::Server* own_server);
  ~ClientCase() override;

 private:
  struct CallerBuffer {
    Buffer buffer;
    bool standing = false;
    std::optional<std::size_t> user;  // The last call that it was given to, once that has returned.
  };
  struct Progress {
    std::uint32_t command = 0;
    std::size_t call = 0;
  };

  struct Queue {
    const vector::Step& step;
    CallerBuffer& caller;
    trace::Call opening;
    Progress progress;
    bool open = false;
  };

  void prepare() override;
  void fly(PendingRequest& flight) override;
  void act(const vector::Step& step) override;
  void await_release(PendingRequest& flight) override;
  void wind_down() override;
  void conclude() override;
  std::vector<std::string> usual_outcomes(const vector::Step& step) const override;
  bool opts_out(const std::set<std::string>& outcomes) const override;
  std::uint64_t adjusted(std::uint64_t size) const override;

  std::unique_ptr<adapter::ClientT> client() const;
  std::unique_ptr<adapter::BufferT> span(const char* data, std::uint64_t size);
  char* take_memory(std::uint64_t size);
  CallerBuffer& buffer_for(const vector::Step& step, std::uint64_t length);
  void close_buffer(CallerBuffer& caller);
  adapter::CommandT command_for(const trace::Call& call, const Buffer& buffer, bool deadline);
  /// Records the call, sends the command, and records its answer.
  std::size_t make_call(trace::Call call, adapter::CommandT command, io::Milliseconds limit, PendingRequest* flight);
  void name_outcomes(PendingRequest& flight, std::size_t call);
  std::uint64_t in_larger_parts(std::uint64_t size) const;
  void skip_if_past_limits(std::size_t call);

  // In client_case_reads.cpp.
  void fly_reading(PendingRequest& flight);
  void offer_buffer(PendingRequest& flight);
  void read_queue(PendingRequest& flight, Queue& queue);
  std::size_t close_queue(Queue& queue, PendingRequest* flight);
  std::size_t call_through_proxy(const trace::Call& call, adapter::CommandT command, bool deadline,
                                 PendingRequest* flight);
  void name_reading_outcomes(PendingRequest& flight, std::size_t call);
  /// For a command that has a `deadline`, if the adapter can set one: the deadline, and how long its answer may take.
  std::uint32_t deadline_ms(bool deadline) const;
  io::Milliseconds answer_limit(bool deadline) const;

  // In client_actions.cpp.
  void cancel(const vector::Step& step);
  void probe(const vector::Step& step);
  void probe(const vector::Step& step, std::size_t asked, const wire::Token& token);
  void set_link(const vector::Step& step);
  void change_registration(const vector::Step& step);
  void use_credentials(const wire::Credentials& credentials);

  Adapter& adapter_;
  peers::Server* own_server_;
  std::vector<vector::Step> warm_up_;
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
  Proxy proxy_;
};

}  // namespace objwire::run
