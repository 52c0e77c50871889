#include "bindings/renamed_header/binding.hpp"

#include <fmt/core.h>

#include "bindings/cuobject/reply.hpp"

namespace objwire::wire {
namespace {

class RenamedHeader final : public Binding {
 public:
  explicit RenamedHeader(const std::string& header)
      : Binding({.name = header,
                 .difference = fmt::format("has its token in {}, and not in {}", header, token_header),
                 .lacks = fmt::format("a token in {}", token_header)}) {}

  std::string option() const override { return "--token-header " + header(); }
  std::vector<std::string> token_headers() const override { return {header()}; }

  trace::Request write_request(trace::Request request) const override {
    rename_header(request.headers, token_header, header());
    return request;
  }

  trace::Request read_request(trace::Request request) const override {
    rename_header(request.headers, header(), token_header);
    return request;
  }

 private:
  const std::string& header() const { return description.name; }
};

}  // namespace

std::shared_ptr<const Binding> renamed_header_binding(const std::string& header) {
  return std::make_shared<RenamedHeader>(header);
}

}  // namespace objwire::wire
