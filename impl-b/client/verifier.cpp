#include "client/verifier.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace b {
namespace {

/// A HEAD of the subject, or of one part. None if the server refuses it, as one that lacks the feature does.
std::optional<Response> head_of(const Requester& requester, const Verifier::Subject& subject, uint64_t part,
                                const Deadline& deadline) try {
  Request request = subject.request;
  request.method = "HEAD";
  request.headers.remove("range");
  request.headers.set(checksum_mode_header, "ENABLED");
  if (!subject.etag.empty() && !subject.etag.starts_with("W/")) request.headers.set("If-Match", subject.etag);
  if (part != 0) request.query["partNumber"] = std::to_string(part);
  Response response = requester.fetch(request, deadline);
  response.body->at_end();  // Lets the connection be used again.
  if (part == 0 && response.headers.get("etag").value_or(subject.etag) != subject.etag && !subject.etag.empty())
    throw Failure(Failure::Kind::failed, "the server ignored If-Match", 412);
  return response;
} catch (const Failure& failure) {
  if (failure.status == 412 || (failure.status == 404 && part == 0))
    throw Failure(Failure::Kind::failed, "the object changed while it was read", 412);
  if (failure.status == 0 || is_retryable(failure)) throw;
  return std::nullopt;
}

/// Empty unless they add up to the object. A server that ignores partNumber gives the object's length each time.
std::vector<uint64_t> lengths_of_parts(const Requester& requester, const Verifier::Subject& subject, uint64_t count,
                                       const Deadline& deadline) {
  if (count == 1) return {subject.size};
  std::vector<uint64_t> lengths;
  uint64_t left = subject.size;
  while (lengths.size() < count) {
    const auto head = head_of(requester, subject, lengths.size() + 1, deadline);
    if (!head || !head->length || *head->length > left) return {};
    lengths.push_back(*head->length);
    left -= *head->length;
  }
  return left == 0 ? lengths : std::vector<uint64_t>();
}

}  // namespace

Verifier::Verifier(const Requester& requester, const Subject& subject, const Deadline& deadline) {
  if (subject.headers) stored_ = StoredChecksum::parse(*subject.headers);
  if (!subject.headers) {
    if (const auto head = head_of(requester, subject, 0, deadline)) stored_ = StoredChecksum::parse(head->headers);
  }
  if (!stored_) return;
  if (!stored_->composite) whole_.emplace(stored_->name);
  if (stored_->composite || stored_->may_be_composite) {
    part_lengths_ = lengths_of_parts(requester, subject, stored_->parts, deadline);
    of_part_.emplace(stored_->name);
    end_parts();
  }
}

void Verifier::update(std::string_view bytes) {
  if (whole_) whole_->update(bytes);
  while (!bytes.empty() && part_ < part_lengths_.size()) {
    const auto piece = bytes.substr(0, part_lengths_[part_]);
    of_part_->update(piece);
    bytes.remove_prefix(piece.size());
    part_lengths_[part_] -= piece.size();
    end_parts();
  }
}

void Verifier::end_parts() {
  for (; part_ < part_lengths_.size() && part_lengths_[part_] == 0; ++part_)
    part_digests_ += std::exchange(*of_part_, Digest(stored_->name)).finish();
}

void Verifier::finish() {
  if (!whole_ && part_lengths_.empty()) return;
  if (whole_ && whole_->finish() == stored_->digest) return;
  if (!part_lengths_.empty() && digest_of(stored_->name, part_digests_) == stored_->digest) return;
  throw Failure(fmt::format("the object's bytes do not match its stored {} checksum, {}", stored_->name,
                            to_base64(stored_->digest)));
}

}  // namespace b
