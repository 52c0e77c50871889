#include "client/multipart.hpp"

#include <fmt/core.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/checksum.hpp"
#include "protocol/s3.hpp"

namespace b {
namespace {

/// The headers of SSE-C, which go on every part and on the end (OPS-4).
constexpr std::string_view customer_key = "x-amz-server-side-encryption-customer-";

}  // namespace

std::string add_checksum(Job& job, std::string_view name) {
  std::string value = to_base64(digest_of(name, {job.window.data(), job.window.size()}));
  job.request.headers.set(checksum_header(name), value);
  return value;
}

MultipartWriter::MultipartWriter(const Requester& requester, Mover& mover, const Call& call, std::string_view checksum)
    : requester_(requester),
      mover_(mover),
      call_(call),
      checksum_(checksum),
      declared_(checksum == "md5" ? default_checksum : checksum) {
  // Metadata, encryption and retention belong to the upload's start, and the conditions to its end.
  Request create = call.request("POST");
  create.query["uploads"] = "";
  create.headers.remove_prefixed("if-");
  create.headers.set(checksum_algorithm_header, upper(declared_));
  if (declared_ == "crc64nvme") create.headers.set(checksum_type_header, "FULL_OBJECT");  // It has no other type.
  id_ = post(create, "", "/InitiateMultipartUploadResult/UploadId").text;
}

MultipartWriter::~MultipartWriter() {
  if (completed_) return;
  // A call with a deadline has little time to spare.
  const auto deadline = Deadline::after(std::chrono::seconds(call_.deadline.at == Deadline().at ? 10 : 1));
  try {
    requester_.fetch(request_for("DELETE", {}), deadline);
  } catch (const std::exception&) {
    // The first failure is the one to report. The parts stay until the store's own clean-up.
  }
}

Request MultipartWriter::request_for(const char* method, std::vector<std::string_view> prefixes) const {
  prefixes.insert(prefixes.end(), {"x-amz-request-payer", "x-amz-expected-bucket-owner"});  // S3 needs them throughout.
  Request request = call_.request(method);
  request.query["uploadId"] = id_;
  std::erase_if(request.headers.fields, [&](const auto& field) {
    return std::ranges::none_of(prefixes, [&](auto prefix) { return lower(field.first).starts_with(prefix); });
  });
  return request;
}

void MultipartWriter::add_part(std::span<char> payload) {
  if (++parts_ > max_parts) throw Failure(fmt::format("the payload needs more than {} parts", max_parts));
  Job job{request_for("PUT", {customer_key}), payload, call_.deadline};
  job.request.query["partNumber"] = std::to_string(parts_);
  if (checksum_ != declared_) add_checksum(job, checksum_);
  const std::string value = add_checksum(job, declared_);
  const Moved moved = mover_.move(job);
  tally_.add(moved);
  list_ += fmt::format("<Part><PartNumber>{}</PartNumber>{}{}</Part>", parts_,
                       xml_element("ETag", moved.headers.get("etag").value_or("")),
                       xml_element("Checksum" + upper(declared_), value));
}

Stored MultipartWriter::complete() {
  const Posted answer =
      post(request_for("POST", {customer_key, "if-match", "if-none-match"}),
           "<CompleteMultipartUpload>" + list_ + "</CompleteMultipartUpload>", "/CompleteMultipartUploadResult/ETag");
  completed_ = true;
  return {tally_, answer.text, version_of(answer.headers)};
}

/// Returns the answer's headers, and its text at the XPath `wanted`. A 200 can hold an error instead.
MultipartWriter::Posted MultipartWriter::post(const Request& request, std::string_view body, const char* wanted) const {
  return requester_.retry(call_.deadline).run([&] {
    const Response response = requester_.send(request, body, call_.deadline);
    require_ok(response);
    const std::string document = response.body->text(max_document_bytes);
    const auto texts = xml_select(document, wanted);
    if (!texts.empty()) return Posted{response.headers, texts[0]};
    const Failure failure = failure_from(response.status, document);
    throw Failure(failure.kind, failure.what());  // With no status, since 200 is not that of an error.
  });
}

}  // namespace b
