// The S3 operations. GetObject, PutObject and UploadPart use RDMA when the request has a token.
#pragma once

#include "rdma.hpp"
#include "store.hpp"

class S3 {
 public:
  explicit S3(Rdma& rdma) : rdma_(rdma) {}

  /// Answers a request that has been authenticated, or throws S3Error.
  Response handle(const Request& request);

 private:
  Response handle_bucket(const Request& request, const std::string& bucket);
  Response get(const Request& request, const ObjectName& name);
  Response put(const Request& request, const ObjectName& name);
  Response complete_upload(const Request& request, const ObjectName& name);

  Rdma& rdma_;
  Store store_;
};
