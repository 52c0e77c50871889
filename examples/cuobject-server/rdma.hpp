// All of this server's RDMA. The ids in the comments are rules of objwire's specification.
#pragma once

#include <cuobjserver.h>

#include <optional>
#include <string>
#include <string_view>

/// Each transfer returns only after its completion (ORD-1), and throws S3Error if it failed or has to be retried later.
/// Any thread may call them.
class Rdma {
 public:
  /// Throws std::runtime_error unless an RDMA device has this address.
  explicit Rdma(const char* ip);

  /// Writes a GET's payload to the start of the token's window. Returns false to decline, having written nothing.
  bool write(const std::string& key, const std::string& token, std::string_view payload);
  /// Reads a PUT's payload, which is the whole window. Returns null to decline.
  std::optional<std::string> read(const std::string& key, const std::string& token);

 private:
  struct Window;
  void transfer(cuObjOpType_t operation, const std::string& key, const Window& window, char* memory, std::size_t size);

  cuObjServer server_;
  bool ipv4_;
};
