// The user's adapter: a program that speaks the adapter protocol on its standard input and output.
#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "callers/adapter.hpp"

namespace objwire::run {

class ProcessAdapter final : public Adapter {
 public:
  /// Starts it and says hello. Throws io::Error, with what is wrong.
  explicit ProcessAdapter(Lab& lab);
  ~ProcessAdapter() override;

  pid_t process_group() const { return process_.group(); }

  bool hides_buffers() const override { return false; }
  bool broken() override;
  bool hung() const override { return hung_; }
  bool has_loaded(std::string_view library) const override { return process_.has_loaded(library); }
  std::string log_tail() override { return lab_.redacted(process_.log_tail()); }
  std::uint32_t send(adapter::CommandT command) override;
  adapter::AnswerT await(std::uint32_t id, io::Milliseconds limit) override;
  io::Milliseconds patience() const override;

 private:
  void read_answers();
  void take(const std::string& line);

  io::Process process_;

  std::mutex writing_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint32_t last_id_ = 0;
  std::map<std::uint32_t, std::optional<adapter::AnswerT>> open_;
  std::optional<std::string> gone_;
  std::optional<std::string> breach_;
  std::atomic<bool> hung_ = false;
  std::jthread reader_;
};

}  // namespace objwire::run
