// A server's case: the runner is the client. This holds what its steps share: windows, channels and queues.
#pragma once

#include "steps/case_runner.hpp"
#include "steps/ring_writer.hpp"
#include "steps/session_channel.hpp"
#include "steps/windows.hpp"

namespace objwire::run {

class ServerCase final : public CaseRunner {
 public:
  /// How far a request has got.
  struct Progress {
    OfferedWindow* window = nullptr;
    std::optional<std::size_t> exchange;
    std::shared_ptr<io::HttpConnection> connection;
  };

  struct Queue {
    OfferedWindow& window;
    RingWriter ring;
    std::vector<trace::ObjectName> objects;
    SessionChannel::Minted token;
    std::size_t exchange = 0;
    std::atomic<bool> opened = false;
    std::atomic<bool> needs_closing = false;
  };

  ServerCase(Lab& lab, const Case& which) : CaseRunner(lab, which, nullptr), sessions_(lab, upstream_, which.form) {}

  void run_for_role(const Step& step) override { step.run_in_server_case(*this); }

  SessionChannel& sessions() { return sessions_; }
  Channel& channel_for(const vector::WindowSpec& spec);
  /// Null if there is no fabric.
  std::shared_ptr<io::Device> device_for(const vector::WindowSpec& spec) const;

  /// `payload` is how much the server is meant to move.
  OfferedWindow& make_window(const vector::WindowSpec& spec, bool for_put, std::uint64_t size, std::uint64_t payload);
  /// A new window, or the one that `spec` reuses. Later steps can reuse it by this label.
  OfferedWindow& window_for(const std::string& label, const vector::WindowSpec& spec, bool for_put, std::uint64_t size,
                            std::uint64_t payload);

  /// Sends a recorded request, and notes what the window holds when the response comes. `window` may be null.
  std::optional<trace::Response> transmit(PendingRequest& pending, std::size_t index, OfferedWindow* window,
                                          bool keep_alive = false);
  /// Sends the request of the step with this label again. Returns the new exchange's index.
  std::size_t resend(PendingRequest& pending, const std::string& label, bool keep_alive = false);

  void attach_window(const PendingRequest& pending, OfferedWindow& window);
  void attach_exchange(const PendingRequest& pending, std::size_t index);
  /// Records that the runner interferes with the request, if that has been sent.
  Progress disturb(const PendingRequest& pending);
  /// Deregisters the request's window, and the ring of its queue.
  void revoke(const PendingRequest& pending);

  /// Later steps can name the queue if it is given a label.
  void add_queue(std::unique_ptr<Queue> queue, const std::optional<std::string>& label);
  void name_last_queue(const std::string& label);
  Queue& queue_called(const std::string& label);
  std::set<std::string> close_queue(Queue& queue, const std::string& label);

 private:
  void run_request(const RequestStep& step, PendingRequest& pending) override { step.send(*this, pending); }
  void wind_down() override;
  void conclude() override;
  std::vector<std::string> usual_outcomes(const RequestStep& step) const override;
  bool opts_out(const std::set<std::string>& outcomes) const override;

  void close_window(OfferedWindow& window);
  void conclude_queues();

  Windows windows_;
  SessionChannel sessions_;
  std::map<std::tuple<unsigned, bool, bool, vector::WindowSpec::Flaw>, std::unique_ptr<Channel>> channels_;
  std::map<const PendingRequest*, Progress> progress_;
  std::map<std::string, OfferedWindow*> by_label_;
  std::list<std::unique_ptr<Queue>> queues_;
  std::map<std::string, Queue*> named_queues_;
  std::shared_ptr<io::HttpConnection> kept_alive_;
};

}  // namespace objwire::run
