#include "lab/virtual_hosts.hpp"

#include "wire/s3.hpp"

namespace objwire::run {

std::string VirtualHosts::host_for(const trace::Request& request, const std::string& authority) const {
  if (domain.empty()) return authority;
  const wire::S3Request s3 = wire::classify(request);
  return s3.bucket.empty() || s3.operation == wire::Operation::control ? authority : s3.bucket + "." + domain;
}

trace::Request VirtualHosts::addressed(trace::Request request) const {
  if (domain.empty() || !request.headers.get("host").value_or("").ends_with("." + domain)) return request;
  request.target.erase(0, request.target.find_first_of("/?", 1));
  if (!request.target.starts_with('/')) request.target.insert(0, "/");
  return request;
}

}  // namespace objwire::run
