// The built-in adapter, for a client that is given as a get command and a put command.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <span>

#include "callers/adapter.hpp"

namespace objwire::run {

/// Each call runs a command once, on a new file that is copied from or to the caller's buffer. Exit status 0 is a
/// success. A command starts when its answer is awaited, and no process of its group outlives the call.
class CommandAdapter final : public Adapter {
 public:
  /// Throws io::Error if a command is malformed.
  explicit CommandAdapter(Lab& lab);

  bool hides_buffers() const override { return true; }
  bool broken() override { return hung_; }
  bool hung() const override { return hung_; }
  bool has_loaded(std::string_view /*library*/) const override { return false; }
  /// Of the command that ended last, with its standard output.
  std::string log_tail() override;
  std::uint32_t send(adapter::CommandT command) override;
  adapter::AnswerT await(std::uint32_t id, io::Milliseconds limit) override;
  io::Milliseconds patience() const override;

 private:
  struct Invocation {
    std::string_view name;  // What messages call it.
    const std::string& script;
    io::Environment variables;
    std::filesystem::path file;
    std::span<char> buffer;
  };

  template <class Transfer>
  Invocation prepare(const Transfer& transfer, std::string_view name, const std::string& script,
                     const std::filesystem::path& folder);
  adapter::AnswerT get(const Invocation& call, io::Milliseconds limit);
  adapter::AnswerT put(const Invocation& call, io::Milliseconds limit);
  /// Throws ClientGone if the command crashes or hangs.
  adapter::AnswerT invoke(const Invocation& call, io::Milliseconds limit);

  std::string get_script_;
  std::string put_script_;
  std::atomic<bool> hung_ = false;

  std::mutex mutex_;
  std::uint32_t last_id_ = 0;
  std::map<std::uint32_t, adapter::CommandT> waiting_;
  std::string log_tail_;
};

/// Throws io::Error if a command is malformed, so that a run can be refused before it starts anything.
void check_commands(const vector::Commands& commands);

}  // namespace objwire::run
