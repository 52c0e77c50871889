// GetObject and HeadObject.
#include <numeric>

#include "peers/server/exchange.hpp"

namespace objwire::peers {
namespace {

trace::Headers describe(const Object& object) {
  trace::Headers headers = object.metadata;
  std::tm parts{};
  char modified[40];
  std::strftime(modified, sizeof modified, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&object.modified, &parts));
  if (!headers.has("content-type")) headers.add("Content-Type", "binary/octet-stream");
  headers.add("ETag", object.etag);
  headers.add("Last-Modified", modified);
  headers.add("Accept-Ranges", "bytes");
  headers.add("x-amz-version-id", object.version);
  if (!object.tagging.empty()) {
    headers.add("x-amz-tagging-count", std::to_string(wire::parse_query("?" + object.tagging).size()));
  }
  return headers;
}

// Nothing for the whole object.
std::optional<wire::Span> select(const Exchange& exchange, const Object& object) {
  const std::uint64_t size = object.content.size();
  const auto range = wire::parse_range(exchange.request.headers.get("range").value_or(""));
  if (!exchange.s3.query.contains("partNumber")) {
    if (range && !range->resolve(size)) refuse(416, "InvalidRange");
    return range ? range->resolve(size) : std::nullopt;
  }
  const std::uint64_t number = exchange.s3.part_number();
  if (range || number == 0) refuse(400, "InvalidRequest", "Expected a part number from 1, and no Range.");
  const std::vector<std::uint64_t> parts = object.parts.empty() ? std::vector{size} : object.parts;
  if (number > parts.size()) refuse(416, "InvalidPartNumber");
  if (size == 0) return std::nullopt;
  if (parts[number - 1] == 0) refuse(416, "InvalidRange");
  return wire::Span{std::reduce(parts.begin(), parts.begin() + number - 1), parts[number - 1]};
}

}  // namespace

trace::Response get_object(Exchange& exchange) {
  const trace::Headers& asked = exchange.request.headers;
  const Object object = exchange.backend.store.find(exchange.s3);
  require_customer_key(exchange, object);
  if (!names_etag(asked.get("if-match").value_or("*"), object.etag)) refuse(412, "PreconditionFailed");
  trace::Response response{200, describe(object)};
  if (names_etag(asked.get("if-none-match").value_or(""), object.etag)) return {304, response.headers};

  exchange.payload = object.content;
  if (const auto span = select(exchange, object)) {
    exchange.payload = object.content.slice(span->offset, span->length);
    response.status = 206;
    response.headers.add("Content-Range", wire::format_content_range({*span, object.content.size()}));
  } else if (asked.get("x-amz-checksum-mode") == "ENABLED") {
    for (const auto& [name, value] : object.checksums.fields) response.headers.add(name, value);
  }
  if (exchange.s3.query.contains("partNumber") && !object.parts.empty()) {
    response.headers.add("x-amz-mp-parts-count", std::to_string(object.parts.size()));
  }

  if (exchange.token && exchange.payload.size() <= exchange.token->size()) {
    move_payload(exchange, Transfer::writing(*exchange.token, exchange.payload));
    add_success_reply(response, exchange.payload.size());
    return response;
  }
  if (exchange.token || exchange.declined) response.headers.set(wire::reply_header, "501");
  response.headers.add("Content-Length", std::to_string(exchange.payload.size()));
  if (exchange.s3.is_get()) response.body = exchange.payload;
  return response;
}

}  // namespace objwire::peers
