// Buffers in an adapter's device memory, which the runner reaches through the memory file: spec/adapter.md.
#pragma once

#include "callers/adapter.hpp"
#include "callers/buffer.hpp"

namespace objwire::run {

/// The device memory of one case. Thread-safe.
class DeviceMirror final : public Mirror {
 public:
  explicit DeviceMirror(Adapter& adapter) : adapter_(adapter) {}
  ~DeviceMirror() override;

  /// Puts device memory behind these bytes of the adapter's file, until the mirror ends. Throws io::Error.
  void allocate(const char* data, std::uint64_t size);
  trace::Content read(const char* data, std::uint64_t size, const std::vector<trace::Content>& likely) override;
  void write(char* data, const trace::Content& content) override;
  /// Throws io::Error if a command has failed, since the case has then seen stale bytes.
  void check();

 private:
  void command(const char* action, const char* data, std::uint64_t size);

  Adapter& adapter_;
  std::mutex mutex_;  // Held from a copy to the use of the file's bytes, which another copy would overwrite.
  std::vector<std::string_view> allocated_;
  std::optional<std::string> failure_;
};

}  // namespace objwire::run
