#include "wire/s3.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <pugixml.hpp>

#include "wire/text.hpp"

namespace objwire::wire {
namespace {

constexpr std::uint64_t largest_xml = 8 << 20;

// Any other parameter names a sub-resource.
bool is_plain_parameter(const std::string& name) {
  return name == "partNumber" || name == "uploadId" || name == "versionId" || name == "x-id" ||
         name.starts_with("response-") || name.starts_with("X-Amz-");
}

Operation object_operation(const trace::Request& request, const S3Request& s3) {
  const bool upload = s3.query.contains("uploadId");
  if (request.method == "POST" && s3.query.contains("uploads")) return Operation::create_upload;
  if (!std::ranges::all_of(s3.query, [](const auto& entry) { return is_plain_parameter(entry.first); })) {
    return Operation::other;
  }
  if (request.method == "GET" && !upload) return Operation::get_object;
  if (request.method == "HEAD") return Operation::head_object;
  if (request.method == "DELETE") return upload ? Operation::abort_upload : Operation::delete_object;
  if (request.method == "POST" && upload) return Operation::complete_upload;
  if (request.method != "PUT") return Operation::other;
  if (request.headers.has("x-amz-copy-source")) return upload ? Operation::other : Operation::copy_object;
  return upload ? Operation::upload_part : Operation::put_object;
}

Operation bucket_operation(const trace::Request& request, const S3Request& s3) {
  if (request.method == "GET" && (s3.query.empty() || s3.query.contains("list-type"))) return Operation::list_objects;
  if (!s3.query.empty()) return Operation::other;
  if (request.method == "PUT") return Operation::create_bucket;
  if (request.method == "DELETE") return Operation::delete_bucket;
  return request.method == "HEAD" ? Operation::head_bucket : Operation::other;
}

pugi::xpath_node_set select(pugi::xml_document& document, const trace::Content& body, const char* element) {
  if (body.size() > largest_xml) return {};
  const std::string text = body.str();
  if (!document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8)) return {};
  return document.select_nodes(fmt::format("//{}", element).c_str());
}

}  // namespace

std::string_view name(Operation operation) {
  static constexpr std::string_view names[] = {"GetObject",
                                               "PutObject",
                                               "UploadPart",
                                               "HeadObject",
                                               "DeleteObject",
                                               "CopyObject",
                                               "CreateMultipartUpload",
                                               "CompleteMultipartUpload",
                                               "AbortMultipartUpload",
                                               "CreateBucket",
                                               "DeleteBucket",
                                               "HeadBucket",
                                               "ListObjects",
                                               "control message",
                                               "request"};
  return names[static_cast<int>(operation)];
}

std::string S3Request::parameter(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

std::uint64_t S3Request::part_number() const { return parse_decimal(parameter("partNumber")).value_or(0); }

std::vector<std::pair<std::string, std::string>> parse_query(std::string_view target) {
  std::vector<std::pair<std::string, std::string>> parameters;
  const std::size_t mark = target.find('?');
  if (mark == std::string_view::npos) return parameters;
  for (const std::string_view item : split(target.substr(mark + 1), '&')) {
    if (item.empty()) continue;
    const std::size_t equals = std::min(item.find('='), item.size());
    parameters.emplace_back(percent_decode(item.substr(0, equals)),
                            percent_decode(item.substr(std::min(equals + 1, item.size()))));
  }
  return parameters;
}

S3Request classify(const trace::Request& request) {
  S3Request s3;
  if (!request.target.starts_with('/')) return s3;
  for (auto& parameter : parse_query(request.target)) s3.query.insert(std::move(parameter));
  const std::string path = percent_decode(request.target.substr(1, request.target.find('?') - 1));
  const std::size_t slash = path.find('/');
  s3.bucket = path.substr(0, slash);
  if (slash != std::string::npos) s3.key = path.substr(slash + 1);
  if (s3.bucket == ".objwire") {
    s3.operation = Operation::control;
  } else if (!s3.bucket.empty()) {
    s3.operation = s3.key.empty() ? bucket_operation(request, s3) : object_operation(request, s3);
  }
  return s3;
}

std::string make_target(std::string_view bucket, std::string_view key,
                        const std::map<std::string, std::string>& query) {
  std::string target = "/" + percent_encode(bucket);
  if (!key.empty()) target += "/" + percent_encode(key, "/");
  char separator = '?';
  for (const auto& [parameter, value] : query) {
    target += separator + percent_encode(parameter) + "=" + percent_encode(value);
    separator = '&';
  }
  return target;
}

std::optional<Span> ByteRange::resolve(std::uint64_t size) const {
  if (!first) {
    const std::uint64_t length = std::min(last.value_or(0), size);
    return length == 0 ? std::nullopt : std::optional(Span{size - length, length});
  }
  if (*first >= size) return std::nullopt;
  return Span{*first, std::min(last.value_or(UINT64_MAX), size - 1) - *first + 1};
}

std::optional<ByteRange> parse_range(std::string_view value) {
  if (!value.starts_with("bytes=")) return std::nullopt;
  const auto ends = split(value.substr(6), '-');
  if (ends.size() != 2) return std::nullopt;
  const ByteRange range{parse_decimal(ends[0]), parse_decimal(ends[1])};
  if ((!range.first && !ends[0].empty()) || (!range.last && !ends[1].empty())) return std::nullopt;
  if (range.first ? range.last && *range.last < *range.first : !range.last) return std::nullopt;
  return range;
}

std::optional<ContentRange> parse_content_range(std::string_view value) {
  if (!value.starts_with("bytes ")) return std::nullopt;
  const auto halves = split(value.substr(6), '/');
  if (halves.size() != 2) return std::nullopt;
  const auto range = parse_range("bytes=" + std::string(halves[0]));
  const auto total = parse_decimal(halves[1]);
  if (!range || !range->first || !range->last || !total || *range->last >= *total) return std::nullopt;
  return ContentRange{{*range->first, *range->last - *range->first + 1}, *total};
}

std::string format_content_range(const ContentRange& range) {
  return fmt::format("bytes {}-{}/{}", range.span.offset, range.span.end() - 1, range.total);
}

std::optional<trace::Content> decoded_body(const trace::Request& request) {
  if (!request.headers.get("x-amz-content-sha256").value_or("").starts_with("STREAMING-")) return request.body;
  trace::Content payload;
  for (std::uint64_t at = 0;;) {
    const std::string line = request.body.slice(at, 256).str();
    const std::size_t line_end = line.find("\r\n");
    std::uint64_t length = 0;
    if (line_end == std::string::npos ||
        std::from_chars(line.data(), line.data() + line_end, length, 16).ec != std::errc()) {
      return std::nullopt;
    }
    if (length == 0) return payload;
    const trace::Content chunk = request.body.slice(at + line_end + 2, length);
    if (chunk.size() != length) return std::nullopt;
    payload.append(chunk);
    at += line_end + length + 4;
  }
}

std::vector<std::string> xml_values(const trace::Content& body, const char* element) {
  pugi::xml_document document;
  std::vector<std::string> values;
  for (const auto& found : select(document, body, element)) values.emplace_back(found.node().child_value());
  return values;
}

std::string xml_value(const trace::Content& body, const char* element) {
  const auto values = xml_values(body, element);
  return values.empty() ? "" : values.front();
}

std::string xml_escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  return escaped;
}

std::string listed_checksum(const trace::Request& creation) {
  const std::string kind = trace::lower(creation.headers.get("x-amz-checksum-algorithm").value_or(""));
  // A CRC-64 is always that of the whole object.
  const bool is_of_whole = kind == "crc64nvme" || creation.headers.get("x-amz-checksum-type") == "FULL_OBJECT";
  return is_of_whole ? "" : kind;
}

std::vector<CompletedPart> parse_completion(const trace::Content& body) {
  constexpr std::string_view prefix = "checksum";
  pugi::xml_document document;
  std::vector<CompletedPart> parts;
  for (const auto& found : select(document, body, "Part")) {
    parts.push_back(
        {parse_decimal(found.node().child_value("PartNumber")).value_or(0), found.node().child_value("ETag")});
    for (const pugi::xml_node& child : found.node().children()) {
      const std::string element = trace::lower(child.name());
      if (element.starts_with(prefix)) parts.back().checksums[element.substr(prefix.size())] = child.child_value();
    }
  }
  return parts;
}

trace::Content format_completion(const std::vector<CompletedPart>& parts) {
  std::string xml = "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">";
  for (const auto& [number, etag, checksums] : parts) {
    xml += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag>", number, xml_escape(etag));
    for (const auto& [kind, value] : checksums)
      xml += fmt::format("<Checksum{0}>{1}</Checksum{0}>", trace::upper(kind), xml_escape(value));
    xml += "</Part>";
  }
  return trace::Content(xml + "</CompleteMultipartUpload>");
}

trace::Headers customer_key_of(const trace::Headers& headers) {
  trace::Headers key = headers;
  std::erase_if(key.fields,
                [](const auto& field) { return !trace::lower(field.first).starts_with(customer_key_prefix); });
  return key;
}

trace::Response error_response(unsigned status, std::string_view code, std::string_view message) {
  return {status,
          {{{"Content-Type", "application/xml"}}},
          trace::Content(fmt::format(
              "<?xml version=\"1.0\" encoding=\"UTF-8\"?><Error><Code>{}</Code><Message>{}</Message></Error>", code,
              xml_escape(message.empty() ? code : message)))};
}

std::string describe_status(const trace::Response& response) {
  const std::string code = response.ok() ? "" : xml_value(response.body, "Code");
  return std::to_string(response.status) + (code.empty() ? "" : " " + printable(code, 60));
}

std::string bare_etag(std::string_view etag) {
  std::string bare(etag);
  std::erase(bare, '"');
  return bare;
}

}  // namespace objwire::wire
