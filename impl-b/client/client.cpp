#include "client/client.hpp"

#include <fmt/core.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/range.hpp"
#include "protocol/s3.hpp"

namespace b {
namespace {

/// Which bytes of the object a GET delivered.
ContentRange place_of(const Moved& moved) {
  if (moved.status != 206) return {.size = moved.bytes};
  return ContentRange::parse(moved.headers.get("content-range").value()).value();  // The mover has checked it.
}

/// Adds the payload's checksum to the request, and returns it.
std::string add_checksum(Request& request, std::string_view name, std::span<char> payload) {
  std::string value = to_base64(digest_of(name, {payload.data(), payload.size()}));
  request.headers.set(checksum_header(name), value);
  return value;
}

std::string version_of(const Headers& headers) { return headers.get("x-amz-version-id").value_or(""); }

/// The headers that give a customer's encryption key (SSE-C).
Headers customer_key_of(const Headers& headers) {
  Headers key;
  for (const auto& [name, value] : headers.fields) {
    if (lower(name).starts_with("x-amz-server-side-encryption-customer-")) key.add(name, value);
  }
  return key;
}

void check_names(const Call& call) {
  if (call.bucket.empty() || call.bucket.find('/') != call.bucket.npos || call.key.empty())
    throw Failure("a call needs a bucket and a key");
}

void check_names(const std::vector<ObjectName>& objects) {
  for (const ObjectName& name : objects) {
    if (!is_object_name(name.bucket, name.key, name.version_id, name.if_match))
      throw Failure("an object needs a bucket of 1 to 255 bytes and a key, and its other texts have at most 1,024");
  }
}

}  // namespace

Client::Client(ClientOptions options, const Paths& paths)
    : options_(std::move(options)),
      requester_(options_),
      ways_(options_, paths, requester_),
      mover_(options_, requester_, ways_, standing_) {
  if (options_.part_size == 0) throw Failure("the part size is 0");
}

void Client::register_buffer(std::span<char> memory) {
  if (ways_.empty()) throw Failure("there is no RDMA device");
  standing_.add(memory, ways_.path());
}

BatchResult Client::read_batch(const BatchCall& call) {
  check_names(call.objects);
  return Batch(call, ways_, standing_).run(options_.fallback ? &requester_ : nullptr);
}

std::unique_ptr<ClientQueue> Client::open_queue(const QueueCall& call) {
  check_names(call.objects);
  return ClientQueue::open(call, ways_);
}

Fetched Client::get(const Call& call, const Selection& selection, std::span<char> buffer) {
  check_names(call);
  Request request = call.request("GET");
  if (selection.version_id) request.query["versionId"] = *selection.version_id;
  if (selection.part_number != 0) {
    if (selection.range) throw Failure("a GET has a range or a part number, not both");
    request.query["partNumber"] = std::to_string(selection.part_number);
    return get_part(call, std::move(request), buffer);
  }
  auto [first, wanted] = selection.range.value_or(Selection::Span{0, UINT64_MAX});
  if (wanted == 0) return {};
  if (wanted - 1 > UINT64_MAX - first) throw Failure("the range ends past 2^64 - 1");  // SIZE-2

  const uint64_t piece = mover_.piece_size(call.deadline);
  const bool split = std::min(wanted, buffer.size()) > piece;
  Fetched fetched;
  for (uint64_t done = 0; done < wanted; done = fetched.tally.bytes()) {
    const uint64_t length = split ? std::min(piece, wanted - done) : wanted - done;
    if (selection.range || split || done > 0)
      request.headers.set("Range", fmt::format("bytes={}-{}", first + done, first + done + length - 1));
    const auto room = buffer.subspan(done, std::min(length, buffer.size() - done));
    Moved moved;
    try {
      moved = mover_.move({request, room, call.deadline});
    } catch (const Failure& failure) {
      if (failure.status != 416 || selection.range || !split || done > 0) throw;
      request.headers.remove("range");  // The range was ours, and the object is empty.
      moved = mover_.move({request, room, call.deadline});
    }

    const ContentRange place = place_of(moved);
    const std::string etag = moved.headers.get("etag").value_or("");
    if (place.first != first + done) throw Failure("the server sent other bytes than those asked for");
    if (done > 0 && (etag.empty() || etag != fetched.etag || place.size != fetched.object_size)) {
      throw Failure("the object changed between two ranges");
    }
    wanted = std::min(wanted, place.size - first);
    if (wanted > buffer.size()) throw Failure(fmt::format("{} bytes do not fit a buffer of {}", wanted, buffer.size()));
    fetched.tally.add(moved);
    fetched.object_size = place.size;
    fetched.etag = etag;
    if (done == 0) fetched.version_id = version_of(moved.headers);
    request.headers.set("If-Match", etag);  // SIZE-3
  }
  return fetched;
}

Fetched Client::get_part(const Call& call, Request request, std::span<char> buffer) {
  const Moved moved =
      mover_.move({request, buffer.first(std::min<uint64_t>(buffer.size(), UINT32_MAX)), call.deadline});
  const ContentRange place = place_of(moved);
  if (moved.by_rdma && place.first + moved.bytes < place.size) {
    // Nothing in a short 206 tells it from a whole part, so ask how long the part is (PLC-7).
    request.method = "HEAD";
    const Response head = requester_.send_with_retries(request, "", call.deadline);
    require_ok(head);
    if (head.headers.get("etag") != moved.headers.get("etag")) throw Failure("the object changed while it was read");
    if (head.length != moved.bytes) throw Failure("the server sent only the start of the part");
  }
  Fetched fetched{.object_size = place.size,
                  .etag = moved.headers.get("etag").value_or(""),
                  .version_id = version_of(moved.headers)};
  fetched.tally.add(moved);
  return fetched;
}

Stored Client::put(const Call& call, uint64_t size, const PayloadReader& reader, std::string_view checksum) {
  check_names(call);
  const uint64_t piece = mover_.piece_size(call.deadline);
  if (size > piece) return put_parts(call, size, piece, reader, checksum);
  Job job{call.request("PUT"), reader(0, size), call.deadline};
  add_checksum(job.request, checksum, job.window);
  const Moved moved = mover_.move(job);
  Tally tally;
  tally.add(moved);
  return {tally, moved.headers.get("etag").value_or(""), version_of(moved.headers)};
}

Stored Client::put_parts(const Call& call, uint64_t size, uint64_t part_size, const PayloadReader& reader,
                         std::string_view checksum) {
  if ((size - 1) / part_size >= max_parts)
    throw Failure(fmt::format("{} bytes need more than {} parts of {}", size, max_parts, part_size));
  // Metadata, encryption and retention belong to the upload's start, and the conditions to its end. A customer's key
  // also goes on every part and on the end (OPS-4).
  const Headers customer_key = customer_key_of(call.headers);
  Request create = call.request("POST");
  create.query["uploads"] = "";
  create.headers.remove_prefixed("if-");
  if (checksum != "md5") create.headers.set("x-amz-checksum-algorithm", upper(checksum));
  Request upload{.path = create.path};
  upload.query["uploadId"] = post(create, "", "/InitiateMultipartUploadResult/UploadId", call.deadline).text;

  try {
    Tally tally;
    std::string list;
    for (uint64_t number = 1; tally.bytes() < size; ++number) {
      Job job{upload, reader(tally.bytes(), std::min(part_size, size - tally.bytes())), call.deadline};
      job.request.method = "PUT";
      job.request.headers = customer_key;
      job.request.query["partNumber"] = std::to_string(number);
      const std::string value = add_checksum(job.request, checksum, job.window);
      const Moved moved = mover_.move(job);
      tally.add(moved);
      list += fmt::format("<Part><PartNumber>{}</PartNumber>{}{}</Part>", number,
                          xml_element("ETag", moved.headers.get("etag").value_or("")),
                          checksum == "md5" ? "" : xml_element("Checksum" + upper(checksum), value));
    }
    Request complete = upload;
    complete.method = "POST";
    complete.headers = customer_key;
    for (const char* name : {"if-match", "if-none-match"}) {
      if (const auto value = call.headers.get(name)) complete.headers.add(name, *value);
    }
    const Posted completed = post(complete, "<CompleteMultipartUpload>" + list + "</CompleteMultipartUpload>",
                                  "/CompleteMultipartUploadResult/ETag", call.deadline);
    return {tally, completed.text, version_of(completed.headers)};
  } catch (const std::exception&) {
    upload.method = "DELETE";
    try {
      requester_.send(upload, "", Deadline::after(std::chrono::seconds(1)), true);
    } catch (const Failure&) {
      // The first failure is the one to report. The parts stay until the store's own clean-up.
    }
    throw;
  }
}

/// Returns the answer's headers, and its text at the XPath `wanted`. A 200 can hold an error instead.
Client::Posted Client::post(const Request& request, std::string_view body, const char* wanted,
                            const Deadline& deadline) {
  const Response response = requester_.send_with_retries(request, body, deadline);
  require_ok(response);
  const std::string document = response.body->text(max_document_bytes);
  const auto texts = xml_select(document, wanted);
  if (texts.empty()) throw Failure(failure_from(response.status, document).what());
  return {response.headers, texts[0]};
}

}  // namespace b
