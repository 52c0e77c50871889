// How the runner calls a client: by the commands and answers of spec/adapter.md.
#pragma once

#include <memory>
#include <mutex>

#include "io/mapping.hpp"
#include "lab/lab.hpp"
#include "wire/adapter.hpp"

namespace objwire::run {

/// The client died or hung. That is the fault of the client under test, unlike a breach of the adapter protocol.
struct ClientGone : io::Error {
  using io::Error::Error;
};

/// One running adapter, and the memory that it shares with the runner. Thread-safe.
class Adapter {
 public:
  /// The user's adapter, or the built-in one for the user's commands. Throws io::Error, with what is wrong.
  static std::unique_ptr<Adapter> start(Lab& lab);
  virtual ~Adapter() = default;

  const adapter::DescriptionT& description() const { return description_; }
  /// The message that came with that answer.
  const std::string& remark() const { return remark_; }
  bool can(std::string_view capability) const;
  std::uint32_t label() const { return label_; }
  /// Whether the client is known to transfer through memory of its own, and not through the caller's buffers.
  virtual bool hides_buffers() const = 0;
  /// Whether it is of no further use.
  virtual bool broken() = 0;
  /// Whether it was killed because an answer did not come.
  virtual bool hung() const = 0;
  virtual bool has_loaded(std::string_view library) const = 0;
  /// The last lines of its standard error, each on a new line.
  virtual std::string log_tail() = 0;

  /// Returns the command's id.
  virtual std::uint32_t send(adapter::CommandT command) = 0;
  /// Kills the client if the answer takes longer than `limit`.
  virtual adapter::AnswerT await(std::uint32_t id, io::Milliseconds limit) = 0;
  /// How long a call without a deadline may take.
  virtual io::Milliseconds patience() const = 0;

  io::Mapping& memory() { return memory_; }
  /// A page-aligned offset of `size` bytes that no case has used. The pages of an earlier case have been discarded,
  /// and a client may still have the old ones pinned.
  std::uint64_t allocate(std::uint64_t size);
  /// Whether the next case needs a new adapter, since this one has little unused memory left.
  bool is_low_on_memory();

 protected:
  explicit Adapter(Lab& lab);

  Lab& lab_;
  adapter::DescriptionT description_;
  std::string remark_;

 private:
  std::uint32_t label_ = Lab::new_label();
  io::Mapping memory_;
  std::mutex allocating_;
  std::uint64_t allocated_ = 0;
};

}  // namespace objwire::run
