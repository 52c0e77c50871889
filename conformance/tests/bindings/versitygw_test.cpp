// How versitygw's three headers are read and written.
#include <doctest/doctest.h>

#include "bindings/cuobject/token.hpp"
#include "bindings/dialects.hpp"

namespace objwire::wire {
namespace {

// It describes 256 bytes at 4096.
const std::string vgw_descriptor = "0000000000001000:00000100:00000001:0000:000001:1:00000000000000000000ffff7f000001";

// A null number leaves its header out.
trace::Request three_headers(const char* method, const char* start, const char* size) {
  trace::Request request{method, "/b/k", {{{"X-CuObj-RDMA-Descr", vgw_descriptor}}}};
  if (start != nullptr) request.headers.add("X-CuObj-Remote-Buf-Start", start);
  if (size != nullptr) request.headers.add("X-CuObj-Content-Length", size);
  return request;
}

// The address and size of the Core token, or "malformed".
std::string window_in(const trace::Request& request) {
  const ParsedToken parsed = token_of(select_binding("versitygw", "")->read_request(request));
  return parsed.kind == TokenKind::malformed ? "malformed" : to_text(parsed.token.value()).substr(12, 13);
}

TEST_CASE("versitygw: the two numbers give the window") {
  CHECK(window_in(three_headers("PUT", "4096", "256")) == "1000:00000100");
  CHECK(window_in(three_headers("PUT", "4112", "240")) == "1010:000000f0");
  CHECK(window_in(three_headers("GET", "4112", nullptr)) == "1010:000000f0");
}

TEST_CASE("versitygw: numbers that name no window within the descriptor are a malformed token") {
  for (const char* start : {"4095", "4097", "4353", "0x1000", "-1", "", "18446744073709551615"})
    CHECK(window_in(three_headers("GET", start, "256")) == "malformed");
  for (const char* size : {"257", "ff", "-1", "", "4294967552", "18446744073709551616"})
    CHECK(window_in(three_headers("GET", "4096", size)) == "malformed");
  CHECK(window_in(three_headers("GET", nullptr, "256")) == "malformed");
  CHECK(window_in(three_headers("PUT", "4096", nullptr)) == "malformed");
}

TEST_CASE("versitygw: a signature must cover all three headers") {
  const auto is_exposed = [](const std::string& signed_headers) {
    trace::Request request = three_headers("GET", "4096", "256");
    request.headers.add("Authorization", "AWS4-HMAC-SHA256 SignedHeaders=" + signed_headers);
    return select_binding("versitygw", "")->leaves_token_unsigned(request);
  };
  CHECK(!is_exposed("x-cuobj-content-length;x-cuobj-rdma-descr;x-cuobj-remote-buf-start"));
  CHECK(is_exposed("x-cuobj-content-length;x-cuobj-rdma-descr"));
  CHECK(is_exposed("x-cuobj-rdma-descr;x-cuobj-remote-buf-start"));
}

TEST_CASE("every binding keeps a valid token valid, and a malformed one malformed") {
  for (const auto& binding : known_bindings()) {
    for (const std::string& text :
         {vgw_descriptor, vgw_descriptor.substr(0, 80), vgw_descriptor + "x", std::string()}) {
      CAPTURE(binding->description.name);
      trace::Request request{"PUT", "/b/k"};
      add_token(request, text);
      const trace::Request read = binding->read_request(binding->write_request(request));
      CHECK(read.headers.fields == request.headers.fields);
    }
  }
}

}  // namespace
}  // namespace objwire::wire
