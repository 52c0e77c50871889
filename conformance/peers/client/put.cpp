#include <algorithm>

#include "peers/client/client.hpp"
#include "wire/digest.hpp"

namespace objwire::peers {
namespace {

constexpr std::uint64_t max_parts = 10000;

void add_checksum(trace::Request& request, const Call& call, std::span<const char> payload) {
  const wire::ChecksumKind* kind = wire::find_checksum(call.checksum.empty() ? "crc32c" : call.checksum);
  if (kind == nullptr) throw Failure{"the checksum is not one that this client knows"};
  request.headers.set(kind->header, wire::checksum(kind->name, trace::Content::capture(payload)));
}

}  // namespace

void Client::put(Call& call) {
  if (call.buffer.size() > piece_size(call.buffer.size())) return put_parts(call);
  trace::Request request{"PUT", wire::make_target(call.bucket, call.key), call.headers};
  add_checksum(request, call, call.buffer);
  transfer(call, request, call.buffer);
}

void Client::put_parts(Call& call) {
  const std::uint64_t piece = piece_size(call.buffer.size());
  if ((call.buffer.size() - 1) / piece >= max_parts) throw Failure{"the upload would need more than 10,000 parts"};
  trace::Request create{"POST", wire::make_target(call.bucket, call.key, {{"uploads", ""}})};
  trace::Request complete{"POST"};
  for (const auto& [name, value] : call.headers.fields)
    (name.starts_with("if-") ? complete : create).headers.add(name, value);
  if (!call.checksum.empty() && call.checksum != "md5")
    create.headers.add("x-amz-checksum-algorithm", trace::upper(call.checksum));
  const wire::ChecksumKind* listed = wire::find_checksum(wire::listed_checksum(create));
  const std::string id = wire::xml_value(endpoint_.send_plain(call, create).body, "UploadId");
  if (id.empty()) throw Failure{"the server gave no UploadId"};
  complete.target = wire::make_target(call.bucket, call.key, {{"uploadId", id}});
  try {
    std::vector<wire::CompletedPart> parts;
    for (std::uint64_t at = 0; at < call.buffer.size(); at += piece) {
      const std::span<char> payload = call.buffer.subspan(at, std::min(piece, call.buffer.size() - at));
      const std::uint64_t number = parts.size() + 1;
      trace::Request request{
          "PUT", wire::make_target(call.bucket, call.key, {{"partNumber", std::to_string(number)}, {"uploadId", id}}),
          wire::customer_key_of(call.headers)};
      add_checksum(request, call, payload);
      parts.push_back({number, transfer(call, request, payload).response.headers.get("etag").value_or("")});
      if (listed != nullptr)
        parts.back().checksums.emplace(listed->name, request.headers.get(listed->header).value_or(""));
    }
    complete.body = wire::format_completion(parts);
    const trace::Response done = endpoint_.send_plain(call, complete);
    if (!wire::xml_value(done.body, "Code").empty()) throw Failure{"the server did not complete the upload"};
    call.etag = wire::xml_value(done.body, "ETag");
  } catch (const Failure&) {
    endpoint_.send_cleanup({"DELETE", complete.target});
    throw;
  }
}

}  // namespace objwire::peers
