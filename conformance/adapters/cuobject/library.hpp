// All that the adapter asks of libcuobjclient, NVIDIA's or objwire's: to register memory, and to mint tokens for it.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace sample {

/// Starts the library, which reads the file that CUFILE_ENV_PATH_JSON names. Throws if it finds no RDMA device.
/// Without `remap`, the library gets each buffer at the caller's own address.
void start_library(bool remap);

/// A buffer that the library has registered, until this is destroyed. The buffer is part of a shared mapping.
class Registration {
 public:
  explicit Registration(std::span<std::byte> buffer);
  ~Registration();
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  /// The library's token for a span of the buffer, unchanged.
  std::string token(std::size_t offset, std::size_t size, bool put) const;

 private:
  std::span<std::byte> alias_;
  void* start_;
};

}  // namespace sample
