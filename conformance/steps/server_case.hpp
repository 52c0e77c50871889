// A server's case: the runner plays the client.
#pragma once

#include "steps/case_runner.hpp"
#include "steps/own_ring.hpp"
#include "steps/session_channel.hpp"
#include "steps/windows.hpp"

namespace objwire::run {

class ServerCase final : public CaseRunner {
 public:
  ServerCase(Lab& lab, const Case& which) : CaseRunner(lab, which, nullptr), sessions_(lab, upstream_, which.form) {}

 private:
  struct Progress {
    OwnWindow* window = nullptr;
    std::optional<std::size_t> exchange;
    std::shared_ptr<io::HttpConnection> connection;
  };

  struct Queue {
    OwnWindow& window;
    OwnRing ring;
    std::vector<trace::ObjectName> objects;
    SessionChannel::Minted token;
    std::size_t exchange = 0;
    bool opened = false;
    std::atomic<bool> needs_closing = false;
  };

  void fly(PendingRequest& flight) override;
  void act(const vector::Step& step) override;
  void wind_down() override;
  void conclude() override;
  std::vector<std::string> usual_outcomes(const vector::Step& step) const override;
  bool opts_out(const std::set<std::string>& outcomes) const override;

  trace::Request describe_request(const PendingRequest& flight);
  OwnWindow& open_window(PendingRequest& flight, trace::Exchange& exchange, const trace::Content& payload);
  Channel& channel_for(const vector::WindowSpec& spec);
  std::shared_ptr<io::Device> device_for(const vector::WindowSpec& spec) const;
  std::optional<trace::Response> transmit(PendingRequest& flight, std::size_t index, OwnWindow* window);
  void follow_up(const PendingRequest& flight, std::size_t index, const trace::Content& payload);
  void close_window(OwnWindow& window);

  // In server_case_control.cpp.
  void resend(PendingRequest& flight);
  static void name_outcomes(PendingRequest& flight, const std::optional<trace::Response>& response);

  // In server_case_reads.cpp.
  void fly_reading(PendingRequest& flight);
  OwnWindow& lay_window(const vector::Step& step, std::uint64_t size, trace::Exchange& exchange,
                        SessionChannel::Minted& token);
  std::size_t record_request(trace::Exchange exchange, const control::BodyUnion& message, const vector::Step& step,
                             const SessionChannel::Minted& token);
  void send_batch(PendingRequest& flight);
  std::set<std::string> open_queue(PendingRequest& flight, const vector::Step& step);
  void reopen_queue(PendingRequest& flight);
  void read_queue(PendingRequest& flight);
  std::set<std::string> close_queue(Queue& queue, const std::string& label);
  Queue& queue_called(const std::string& label);
  std::set<std::string> reading_outcomes(std::size_t index);
  void conclude_queues();

  Windows windows_;
  SessionChannel sessions_;
  std::map<std::tuple<unsigned, bool, vector::WindowSpec::Flaw>, std::unique_ptr<Channel>> channels_;
  std::map<const PendingRequest*, Progress> progress_;
  std::map<std::string, OwnWindow*> by_label_;
  std::list<std::unique_ptr<Queue>> queues_;
  std::map<std::string, Queue*> named_queues_;
  std::shared_ptr<io::HttpConnection> kept_alive_;
};

}  // namespace objwire::run
