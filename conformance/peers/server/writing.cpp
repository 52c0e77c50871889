// PutObject and UploadPart.
#include "peers/server/exchange.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::peers {
namespace {

// Past this, an ETag comes from a faster digest than MD5.
constexpr std::uint64_t largest_md5 = 64 << 20;

void check_digest_forms(const trace::Headers& headers) {
  for (const auto& [name, header] : wire::checksum_kinds) {
    const auto value = headers.get(header);
    if (value && wire::from_base64(*value).value_or("").size() != wire::digest(name, {}).size()) {
      refuse(400, "InvalidDigest");
    }
  }
}

// Returns the headers to keep with the payload.
trace::Headers verify_checksums(const Exchange& exchange) {
  trace::Headers kept;
  for (const auto& [name, header] : wire::checksum_kinds) {
    const auto value = exchange.request.headers.get(header);
    if (value && value != wire::checksum(name, exchange.payload)) refuse(400, "BadDigest");
    if (value && name != "md5") kept.set(header, *value);
  }
  const std::string md5 = exchange.token ? exchange.token->content_md5 : "";
  if (!md5.empty() && md5 != wire::digest("md5", exchange.payload)) refuse(400, "BadDigest");
  return kept;
}

Object receive(Exchange& exchange) {
  if (exchange.declined || (exchange.token && exchange.token->size() > largest_put)) throw Refusal{decline()};
  check_digest_forms(exchange.request.headers);
  if (exchange.token) {
    if (!exchange.request.body.empty()) refuse(400, "InvalidRequest", "A PUT has a token or a body, not both.");
    exchange.payload = move_payload(exchange, Transfer::reading(*exchange.token, exchange.token->size()));
  } else if (const auto body = wire::decoded_body(exchange.request)) {
    exchange.payload = *body;
  } else {
    refuse(400, "IncompleteBody");
  }
  Object object = make_object(exchange.request, exchange.payload);
  object.checksums = verify_checksums(exchange);
  return object;
}

// Receives the payload and commits it. ORD-3: once the window has been read, the answer is not 404.
trace::Response store(Exchange& exchange, const std::function<void(Object, trace::Response&)>& commit) {
  Object object = receive(exchange);
  trace::Response response{200, object.checksums};
  response.headers.add("ETag", object.etag);
  if (exchange.token) add_success_reply(response, exchange.token->size());
  try {
    commit(std::move(object), response);
  } catch (const Refusal& refusal) {
    if (refusal.response.status == 404) refuse(409, "OperationAborted");
    throw;
  }
  return response;
}

}  // namespace

Object make_object(const trace::Request& request, trace::Content content) {
  const std::string tag = content.size() <= largest_md5 ? wire::hex(wire::digest("md5", content))
                                                        : wire::hex(wire::digest("crc32c", content)) + "-1";
  Object object{std::move(content), '"' + tag + '"'};
  object.tagging = request.headers.get("x-amz-tagging").value_or("");
  for (const auto& [field, value] : request.headers.fields) {
    const std::string name = trace::lower(field);
    const bool protects = name.starts_with("x-amz-server-side-encryption") || name.starts_with("x-amz-object-lock-");
    if ((protects && !name.ends_with("-customer-key")) || name.starts_with("x-amz-meta-") || name == "content-type" ||
        name == "cache-control" || name == "content-disposition" || name == "content-language") {
      object.metadata.add(name, value);
    }
  }
  return object;
}

void require_customer_key(const Exchange& exchange, const Object& object) {
  const std::string prefix(wire::customer_key_prefix);
  const auto md5 = object.metadata.get(prefix + "key-md5");
  const auto key = wire::from_base64(exchange.request.headers.get(prefix + "key").value_or(""));
  if (md5 && md5 != wire::checksum("md5", trace::Content(key.value_or(""))))
    refuse(400, "InvalidRequest", "The object is encrypted with a key that the request does not give.");
}

trace::Response put_object(Exchange& exchange) {
  Store& objects = exchange.backend.store;
  objects.require_bucket(exchange.s3.bucket);
  if (exchange.s3.key.size() > 1024) refuse(400, "KeyTooLongError");
  return store(exchange, [&](Object object, trace::Response& response) {
    response.headers.add("x-amz-version-id", objects.put(exchange.s3, std::move(object), exchange.request.headers));
  });
}

trace::Response upload_part(Exchange& exchange) {
  Store& objects = exchange.backend.store;
  const trace::Headers& headers = exchange.request.headers;
  const Upload upload = objects.find_upload(exchange.s3);
  require_customer_key(exchange, upload.object);
  const wire::ChecksumKind* declared = wire::find_checksum(upload.checksum);
  if (exchange.s3.part_number() < 1 || exchange.s3.part_number() > 10000) {
    refuse(400, "InvalidArgument", "Expected a part number from 1 to 10,000.");
  }
  if (declared != nullptr && !headers.has(declared->header) && headers.get("x-amz-trailer") != declared->header) {
    refuse(400, "InvalidRequest", "The part lacks the checksum that its upload declared.");
  }
  return store(exchange, [&](Object part, trace::Response&) { objects.put_part(exchange.s3, std::move(part)); });
}

}  // namespace objwire::peers
