#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "protocol/conditions.hpp"
#include "protocol/range.hpp"
#include "server/operations.hpp"
#include "transfer/server/transfer.hpp"

namespace objwire::server {
namespace {

// Nothing means the whole object, with status 200.
Result<std::optional<Range>> select(Exchange& exchange, const ObjectInfo& info) {
  const auto range = exchange.header("range");
  if (!exchange.target.parameter("partNumber")) {
    const auto if_range = exchange.header("if-range");
    if (!range || (if_range && if_range != info.etag)) return std::nullopt;
    return protocol::select_range(*range, info.size);
  }
  if (range) return s3_error(400, "InvalidRequest", "A request cannot have both Range and partNumber.");
  const std::uint32_t number = TRY(part_number_in(exchange));
  const auto sizes = info.part_sizes.empty() ? std::vector{info.size} : info.part_sizes;
  // No Content-Range can describe an empty last part, so only a HEAD can ask about one.
  if (number > sizes.size() || (sizes[number - 1] == 0 && info.size > 0 && exchange.request.method != "HEAD")) {
    return s3_error(416, "InvalidPartNumber", "The object has no bytes in part {}.", number);
  }
  if (!info.part_sizes.empty()) set_header(exchange.reply, "x-amz-mp-parts-count", std::to_string(sizes.size()));
  if (info.size == 0) return std::nullopt;
  return Range{std::accumulate(sizes.begin(), sizes.begin() + number - 1, std::uint64_t{0}), sizes[number - 1]};
}

// Whatever a storage returns, it does not get to speak about the transfer or about the response's framing.
bool is_metadata(const std::string& name, const std::string& value) {
  constexpr std::string_view kOurs[] = {"connection", "content-length", "content-range", "transfer-encoding",
                                        kUploadIdHeader};
  const std::string lower = to_lower(name);
  return is_valid_header(lower, value) && !lower.starts_with("x-amz-rdma-") && std::ranges::count(kOurs, lower) == 0;
}

Result<void> add_metadata(Exchange& exchange, const ObjectInfo& info, bool whole) {
  const bool checksums = whole && to_lower(exchange.header("x-amz-checksum-mode").value_or("")) == "enabled";
  for (const auto& [name, value] : info.headers) {
    if (!is_metadata(name, value)) continue;
    if (checksums || !name.starts_with(protocol::kChecksumPrefix)) exchange.reply.emplace_back(name, value);
  }
  if (const auto type = checksums ? protocol::checksum_type_in(info.headers) : std::nullopt) {
    set_header(exchange.reply, protocol::kChecksumTypeHeader, *type);
  }
  if (!find_header(exchange.reply, "content-type")) set_header(exchange.reply, "content-type", "binary/octet-stream");
  set_header(exchange.reply, "accept-ranges", "bytes");
  for (const std::string name :
       {"cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"}) {
    const auto value = exchange.target.parameter("response-" + name);
    if (!value) continue;
    if (!is_valid_header(name, *value)) return s3_error(400, "InvalidArgument", "response-{} is not valid.", name);
    set_header(exchange.reply, name, *value);
  }
  return {};
}

}  // namespace

Result<void> get_object(Exchange& exchange) {
  auto transfer = exchange.request.method == "GET" ? exchange.admit(Direction::get) : nullptr;
  if (!transfer && !goes_in_band(transfer.error())) return transfer.error();

  const auto reader = TRY(exchange.storage().open(exchange.name));
  const ObjectInfo& info = reader->info();
  TRY(exchange.check_version(exchange.target.parameter("versionId")));
  if (!is_valid_header("etag", info.etag)) return fail(ErrorKind::system, "the object's ETag is not a header's value");
  set_header(exchange.reply, "etag", info.etag);
  set_header(exchange.reply, "last-modified", format_time(info.modified, TimeFormat::http));
  TRY(protocol::check_read_conditions(exchange.request.headers, info));
  const auto selected = TRY(select(exchange, info));
  const Range range = selected.value_or(Range{0, info.size});
  const int status = selected && range.length > 0 ? 206 : 200;
  TRY(add_metadata(exchange, info, range.length == info.size));
  if (status == 206) set_header(exchange.reply, "content-range", protocol::ContentRange{range, info.size}.to_string());
  if (transfer && !*transfer) return exchange.respond(status, *reader, range);

  const auto sent = transfer ? (*transfer)->send(exchange.name, *reader, range, status) : transfer.error();
  if (!sent && !goes_in_band(sent.error())) return sent;
  if (sent) {
    exchange.record.rdma_bytes = range.length;
    return exchange.respond(status);
  }
  add_error_headers(sent.error(), exchange.request.headers, exchange.reply);
  exchange.record.decline = sent.error().code;
  return exchange.respond(status, *reader, range);
}

}  // namespace objwire::server
