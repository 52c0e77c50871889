// The runner's end of the adapter protocol: spec/adapter.md.
#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "io/mapping.hpp"
#include "lab/lab.hpp"
#include "wire/adapter.hpp"

namespace objwire::run {

/// The adapter died or hung. That is the fault of the client under test, unlike a breach of the adapter protocol.
struct ClientGone : io::Error {
  using io::Error::Error;
};

/// One running adapter, and the memory that it shares with the runner. Thread-safe.
class Adapter {
 public:
  /// Starts it and says hello. Throws io::Error, with what is wrong.
  explicit Adapter(Lab& lab);
  ~Adapter();

  const adapter::DescriptionT& description() const { return description_; }
  /// What it said with that.
  const std::string& remark() const { return remark_; }
  bool can(std::string_view capability) const;
  std::uint32_t label() const { return label_; }
  pid_t process_group() const { return process_.group(); }
  /// Whether it is of no further use.
  bool broken();
  /// Whether it was killed because an answer did not come.
  bool hung() const { return hung_; }
  bool has_loaded(std::string_view library) const { return process_.has_loaded(library); }
  /// The last lines of its standard error, each on a new line.
  std::string log_tail() { return lab_.redacted(process_.log_tail()); }

  /// Returns the command's id.
  std::uint32_t send(adapter::CommandT command);
  /// Kills the adapter if the answer takes longer than `limit`.
  adapter::AnswerT await(std::uint32_t id, io::Milliseconds limit);
  /// How long a call without a deadline may take.
  io::Milliseconds patience() const;

  io::Mapping& memory() { return memory_; }
  /// A page-aligned offset of `size` bytes that no recent case has used.
  std::uint64_t allocate(std::uint64_t size);

 private:
  void read_answers();
  void take(const std::string& line);

  Lab& lab_;
  std::uint32_t label_ = Lab::new_label();
  io::Mapping memory_;
  io::Process process_;
  adapter::DescriptionT description_;
  std::string remark_;

  std::mutex writing_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint32_t last_id_ = 0;
  std::uint64_t allocated_ = 0;
  std::map<std::uint32_t, std::optional<adapter::AnswerT>> open_;
  std::optional<std::string> gone_;
  std::optional<std::string> breach_;
  std::atomic<bool> hung_ = false;
  std::jthread reader_;
};

}  // namespace objwire::run
