// Core, with the count of a reply under its older name.
#include "bindings/binding.hpp"

#include <fmt/core.h>

#include "bindings/cuobject/reply.hpp"

namespace objwire::wire {
namespace {

constexpr std::string_view older_count_header = "x-amz-rdma-bytes";

class RdmaBytes final : public Binding {
 public:
  RdmaBytes()
      : Binding(
            {.name = "rdma-bytes",
             .difference = fmt::format("gives its count in {}, an older name for {}", older_count_header, count_header),
             .lacks = fmt::format("a count in {}", count_header)}) {}

  trace::Response write_response(trace::Response response) const override {
    rename_header(response.headers, count_header, older_count_header);
    return response;
  }

  trace::Response read_response(trace::Response response) const override {
    // A client of this dialect would not see a count under Core's name.
    response.headers.erase(count_header);
    rename_header(response.headers, older_count_header, count_header);
    return response;
  }

  bool recognises(const trace::Response& response) const override {
    return response.headers.has(older_count_header) && !response.headers.has(count_header);
  }
};

}  // namespace

std::shared_ptr<const Binding> rdma_bytes_binding() { return std::make_shared<RdmaBytes>(); }

}  // namespace objwire::wire
