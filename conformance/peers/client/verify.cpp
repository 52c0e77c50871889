// Checking a GET against the stored checksum: spec/integrity.md.
#include "peers/client/client.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::peers {

void Client::verify(Call& call, std::uint64_t length) {
  trace::Headers headers = wire::customer_key_of(call.headers);
  headers.set("x-amz-checksum-mode", "ENABLED");
  if (!call.etag.empty()) headers.set("If-Match", call.etag);
  const auto head = [&](const std::map<std::string, std::string>& query) {
    return endpoint_.send_plain(call, {"HEAD", wire::make_target(call.bucket, call.key, query), headers}).headers;
  };
  const trace::Headers stored = head(call.query);
  const trace::Content bytes = trace::Content::capture(call.buffer.first(length));
  for (const auto& kind : wire::checksum_kinds) {
    const auto value = stored.get(kind.header);
    if (!value) continue;
    const auto fields = wire::split(*value, '-');
    const std::uint64_t parts = fields.size() == 2 ? wire::parse_decimal(fields[1]).value_or(0) : 0;
    std::string digests;
    std::map<std::string, std::string> query = call.query;
    for (std::uint64_t number = 1, at = 0; number <= parts && at <= length; ++number) {
      query["partNumber"] = std::to_string(number);
      const std::uint64_t size = wire::parse_decimal(head(query).get("content-length").value_or("")).value_or(0);
      digests += wire::digest(kind.name, bytes.slice(std::exchange(at, at + size), size));
    }
    if (wire::checksum(kind.name, parts > 0 ? trace::Content(digests) : bytes) != fields.front())
      throw Failure{"the object does not match its stored checksum"};
  }
}

}  // namespace objwire::peers
