// versitygw's three headers. One holds a descriptor, which is a text token. The other two give the window, in decimal,
// and it lies within the descriptor's memory. Responses are Core's.
#include "bindings/binding.hpp"

#include <fmt/core.h>

#include <charconv>

#include "bindings/cuobject/reply.hpp"
#include "bindings/cuobject/token.hpp"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

constexpr std::string_view descriptor_header = "x-cuobj-rdma-descr";
constexpr std::string_view window_size_header = "x-cuobj-content-length";
constexpr std::string_view window_start_header = "x-cuobj-remote-buf-start";

// A field that is not a number stays as it is, so a spoiled address or size is spoiled where the server reads it too.
std::string in_decimal(std::string_view field) {
  std::uint64_t value = 0;
  const char* end = field.data() + field.size();
  const auto [stop, error] = std::from_chars(field.data(), end, value, 16);
  return error == std::errc() && stop == end ? std::to_string(value) : std::string(field);
}

// The Core token that says what the three headers say. If the two numbers name no window within the descriptor, the
// reason follows the descriptor. That makes the token malformed, and a finding that quotes it shows why.
std::string as_core_token(const std::string& descriptor, const trace::Request& request) {
  const ParsedToken parsed = parse_token(descriptor);
  const auto malformed = [&](std::string_view subject, std::string_view flaw) {
    return fmt::format("{} ({} {})", descriptor, subject, flaw);
  };
  if (parsed.kind == TokenKind::ow1) return malformed(descriptor_header, "takes only a text token");
  if (parsed.kind != TokenKind::text) return descriptor;
  Token token = parsed.token.value();
  trace::Segment& window = token.segments.front();

  // The server takes a missing start for 0.
  const auto start = parse_decimal(trim(request.headers.get(window_start_header).value_or("0")));
  if (!start) return malformed(window_start_header, "is not a decimal number");
  if (*start < window.address || *start - window.address > window.length)
    return malformed(window_start_header, "is missing, or outside the descriptor");
  const std::uint64_t room = window.length - (*start - window.address);

  // The server needs the size of a PUT. Without that of a GET, only the descriptor limits what it writes.
  const auto size_text = request.headers.get(window_size_header);
  if (!size_text && request.method == "PUT") return malformed(window_size_header, "is missing");
  const auto size = size_text ? parse_decimal(trim(*size_text)) : room;
  if (!size) return malformed(window_size_header, "is not a decimal number");
  if (*size > room) return malformed(window_size_header, "reaches past the descriptor");

  window.address = *start;
  window.length = *size;
  return to_text(token);
}

class Versitygw final : public Binding {
 public:
  Versitygw()
      : Binding({.name = "versitygw",
                 .difference = fmt::format("has its token in versitygw's three headers, and not in {}", token_header),
                 .lacks = fmt::format("a token in {}", token_header)}) {}

  std::vector<std::string> token_headers() const override {
    return {std::string(descriptor_header), std::string(window_size_header), std::string(window_start_header)};
  }

  trace::Request write_request(trace::Request request) const override {
    trace::Headers written;
    for (const auto& [name, value] : request.headers.fields) {
      if (trace::lower(name) != token_header) {
        written.add(name, value);
        continue;
      }
      written.add(std::string(descriptor_header), value);
      const std::vector<std::string_view> parts = split(trim(value), ':');
      if (parts.size() < 2) continue;
      written.add(std::string(window_start_header), in_decimal(parts[0]));
      written.add(std::string(window_size_header), in_decimal(parts[1]));
    }
    request.headers = std::move(written);
    return request;
  }

  // As at the server, the descriptor wins if Core's header is there too.
  trace::Request read_request(trace::Request request) const override {
    const auto descriptor = request.headers.get(descriptor_header);
    if (!descriptor) return request;
    request.headers.set(token_header, as_core_token(std::string(trim(*descriptor)), request));
    for (const std::string& name : token_headers()) request.headers.erase(name);
    return request;
  }

  std::optional<std::string> exemption(std::string_view rule) const override {
    if (rule == "TOK-3") return "needs a long token, and the versitygw dialect has headers for the address and size";
    if (rule == "TOK-4") return "needs a token of another scheme, and the versitygw dialect has only one";
    return std::nullopt;
  }

  std::optional<std::string> why_no_ow1() const override {
    return "needs an ow1 token, which the versitygw dialect cannot carry";
  }
};

}  // namespace

std::shared_ptr<const Binding> versitygw_binding() { return std::make_shared<Versitygw>(); }

}  // namespace objwire::wire
