#pragma once

#include <algorithm>

#include "http/stream.hpp"

namespace objwire::test {

/// Gives fixed input in pieces of a fixed size, and drops what is written.
class ScriptStream final : public http::Stream {
 public:
  ScriptStream(std::string_view input, std::size_t piece) : input_(input), piece_(piece) {}

  Result<std::size_t> read_some(MutableBytes to, const Deadline&) override {
    const std::size_t count = input_.copy(reinterpret_cast<char*>(to.data()), std::min(piece_, to.size()));
    input_.remove_prefix(count);
    return count;
  }
  Result<void> write(Bytes, const Deadline&) override { return {}; }
  void end_writing() override {}
  void interrupt() override {}
  bool readable() override { return true; }

 private:
  std::string_view input_;
  std::size_t piece_;
};

}  // namespace objwire::test
