#include "lab/s3_survey.hpp"

#include <fmt/core.h>

#include "lab/case_bucket.hpp"
#include "lab/protection.hpp"
#include "wire/digest.hpp"
#include "wire/s3.hpp"

namespace objwire::run {
namespace {

using trace::Content;
using trace::Request;
using trace::Response;
using FeatureKind = S3Feature::Kind;

constexpr int most_probe_tries = 3;
constexpr std::uint64_t smallest_s3_part = 5 << 20;
const std::string other_etag = "\"00000000000000000000000000000000\"";

/// Ends a probe. The text follows "without a token, the server".
struct Lacks : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Tries one feature, on a key of its own.
class FeatureProbe {
 public:
  explicit FeatureProbe(Lab& lab) : lab_(lab), key_(fmt::format("{}/survey-{}", lab.prefix, random_hex(4))) {}

  ~FeatureProbe() {
    const io::Shield shield;
    try {
      if (!upload_.empty()) lab_.ask({"DELETE", target({{"uploadId", upload_}})});
    } catch (const io::Error&) {  // The end of the run reports what is left.
    }
  }

  /// Throws Lacks unless the server does as S3 does.
  void run(const S3Feature& feature) {
    switch (feature.kind) {
      case FeatureKind::multipart_upload: return upload({{1, old_}}, old_, "a multipart upload");
      case FeatureKind::replaced_part: return upload({{1, old_}, {1, new_}}, new_, "a part that is sent twice");
      case FeatureKind::sparse_parts: return upload({{10'000, old_}}, old_, "an upload whose part numbers have gaps");
      case FeatureKind::range: return read_range("bytes=10-19", old_.slice(10, 10), "a Range");
      case FeatureKind::suffix_range: return read_range("bytes=-10", old_.slice(old_.size() - 10), "a suffix Range");
      case FeatureKind::part_number: return read_part();
      case FeatureKind::part_number_check: return read_missing_part();
      case FeatureKind::get_if_match: return condition("GET", "If-Match", 412);
      case FeatureKind::get_if_none_match: return condition("GET", "If-None-Match", 304);
      case FeatureKind::put_if_match: return condition("PUT", "If-Match", 412);
      case FeatureKind::put_if_none_match: return condition("PUT", "If-None-Match", 412);
      case FeatureKind::checksum: return right_checksum(*wire::find_checksum(feature.algorithm));
      case FeatureKind::checksum_check: return wrong_checksum(*wire::find_checksum(feature.algorithm));
      case FeatureKind::part_checksum_check: return wrong_part_checksum(*wire::find_checksum(feature.algorithm));
      case FeatureKind::key_with_final_slash:
        key_ += "/";
        must_succeed({"PUT", target(), {}, old_}, "a PUT to a key that ends in a slash");
        return must_hold(old_, "a PUT to a key that ends in a slash");
      case FeatureKind::versions: return versions();
      case FeatureKind::public_bucket: return public_bucket();
      case FeatureKind::object_lock: return object_lock();
      case FeatureKind::customer_key: return customer_key();
      case FeatureKind::server_key: return server_key();
      case FeatureKind::presigned_url: return presigned_url();
      case FeatureKind::second_credential: return second_credential();
      case FeatureKind::copy: return copy();
      case FeatureKind::tagging: return tagging();
      case FeatureKind::bucket_check: return put_to_missing_bucket();
      case FeatureKind::upload_check:
        return must_refuse({"PUT", target({{"partNumber", "1"}, {"uploadId", "no-such-upload"}}), {}, new_},
                           "a part of an upload that does not exist");
    }
  }

 private:
  std::string target(const std::map<std::string, std::string>& query = {}) const {
    return wire::make_target(bucket_ ? bucket_->name() : lab_.bucket, key_, query);
  }

  // A failure that may pass is tried again, so that it is not taken for a missing feature.
  Response send(const Request& request, std::string_view what) {
    for (int tries = 1;; ++tries, io::pause_for(lab_.scaled(200))) {
      try {
        Response response = lab_.ask(request);
        if (response.status < 500 || response.status == 501 || tries == most_probe_tries) return response;
      } catch (const io::Error& error) {
        if (tries == most_probe_tries || lab_.server_trouble())
          throw Lacks(fmt::format("gives no answer to {} ({})", what, error.what()));
      }
    }
  }

  [[noreturn]] static void answers(const Response& response, std::string_view what) {
    throw Lacks(fmt::format("answers {} with {}", what, wire::describe_status(response)));
  }

  Response must_succeed(const Request& request, std::string_view what) {
    Response response = send(request, what);
    if (!response.ok()) answers(response, what);
    return response;
  }

  void must_refuse(const Request& request, std::string_view what) {
    const Response response = send(request, what);
    if (response.status / 100 != 4) answers(response, what);
  }

  void must_hold(const Content& content, std::string_view after) {
    const Response response = send({"GET", target()}, "a GET");
    if (!response.ok() || response.body != content)
      throw Lacks(fmt::format("loses or alters the object after {}", after));
  }

  std::string store() { return must_succeed({"PUT", target(), {}, old_}, "a PUT").headers.get("etag").value_or("*"); }

  void start_upload(std::string_view what) {
    upload_ = wire::xml_value(must_succeed({"POST", target({{"uploads", ""}})}, what).body, "UploadId");
  }

  std::string part_target(std::uint64_t number) const {
    return target({{"partNumber", std::to_string(number)}, {"uploadId", upload_}});
  }

  wire::CompletedPart send_part(std::uint64_t number, const Content& bytes, std::string_view what) {
    return {number, must_succeed({"PUT", part_target(number), {}, bytes}, what).headers.get("etag").value_or("")};
  }

  void complete_upload(const std::vector<wire::CompletedPart>& parts, const Content& whole, std::string_view what) {
    must_succeed({"POST", target({{"uploadId", upload_}}), {}, wire::format_completion(parts)}, what);
    upload_.clear();
    must_hold(whole, what);
  }

  void upload(const std::vector<std::pair<std::uint64_t, Content>>& parts, const Content& whole,
              std::string_view what) {
    start_upload(what);
    std::vector<wire::CompletedPart> done;
    for (const auto& [number, bytes] : parts) {
      if (!done.empty() && done.back().number == number) done.pop_back();
      done.push_back(send_part(number, bytes, what));
    }
    complete_upload(done, whole, what);
  }

  void must_select(const Request& get, const Content& expected, std::string_view what) {
    const Response response = must_succeed(get, what);
    if (response.status != 206) answers(response, what);
    if (response.body != expected || !response.headers.has("content-range"))
      throw Lacks(fmt::format("answers {} with other bytes than it selects, or with no Content-Range", what));
  }

  void read_range(const std::string& range, const Content& expected, std::string_view what) {
    store();
    must_select({"GET", target(), {{{"Range", range}}}}, expected, what);
  }

  void read_part() {
    const Content first = Content::payload(3, smallest_s3_part);
    Content whole = first;
    whole.append(new_);
    upload({{1, first}, {2, new_}}, whole, "a multipart upload");
    must_select({"GET", target({{"partNumber", "2"}})}, new_, "a GET of one part");
  }

  void read_missing_part() {
    upload({{1, old_}}, old_, "a multipart upload");
    must_refuse({"GET", target({{"partNumber", "3"}})}, "a partNumber past the last part");
  }

  void condition(const std::string& method, const std::string& header, unsigned refusal) {
    const std::string etag = store();
    const bool put = method == "PUT";
    const std::string fails = header == "If-Match" ? other_etag : put ? "*" : etag;
    const std::string what = fmt::format("a {} whose {} fails", method, header);
    const Response response = send({method, target(), {{{header, fails}}}, put ? new_ : Content()}, what);
    if (response.status != refusal) answers(response, what);
    if (header == "If-Match")
      must_succeed({method, target(), {{{header, etag}}}, put ? old_ : Content()}, "an If-Match that holds");
    must_hold(old_, what);
  }

  Request put_with(const wire::ChecksumKind& kind, const Content& summed) const {
    return {"PUT", target(), {{{std::string(kind.header), wire::checksum(kind.name, summed)}}}, new_};
  }

  void right_checksum(const wire::ChecksumKind& kind) {
    const std::string what = fmt::format("a right {} checksum", kind.name);
    must_succeed(put_with(kind, new_), what);
    must_hold(new_, what);
  }

  void wrong_checksum(const wire::ChecksumKind& kind) {
    const std::string what = fmt::format("a wrong {} checksum", kind.name);
    store();
    must_refuse(put_with(kind, old_), what);
    must_hold(old_, what);
  }

  void wrong_part_checksum(const wire::ChecksumKind& kind) {
    start_upload("a multipart upload");
    const wire::CompletedPart good = send_part(1, old_, "a multipart upload");
    Request again = put_with(kind, old_);
    again.target = part_target(1);
    must_refuse(again, fmt::format("a part with a wrong {} checksum", kind.name));
    complete_upload({good}, old_, "the completion of an upload in which it has refused a second copy of a part");
  }

  void copy() {
    store();
    const std::string source = target();
    key_ += "-copy";
    const Response response = send({"PUT", target(), {{{"x-amz-copy-source", source}}}}, "a CopyObject");
    if (response.status == 501) return;  // The vectors accept a server that says that it cannot copy.
    if (!response.ok()) answers(response, "a CopyObject");
    must_hold(old_, "a CopyObject");
  }

  // A server that does not know the sub-resource may take the request for a GET of the object, with or without a token.
  void tagging() {
    store();
    if (send({"GET", target({{"tagging", ""}})}, "a request for tags").body == old_)
      throw Lacks("sends the object in answer to a request for its tags");
  }

  void put_to_missing_bucket() {
    const std::string bucket = lab_.prefix + "-absent";
    const std::string what = "a PUT to a bucket that does not exist";
    const Response response = send({"PUT", wire::make_target(bucket, "k"), {}, new_}, what);
    if (response.ok()) {
      const io::Shield shield;
      send({"DELETE", wire::make_target(bucket, "k")}, "a DELETE");
      send({"DELETE", wire::make_target(bucket)}, "a DELETE");
    }
    if (response.status / 100 != 4) answers(response, what);
  }

  void use_bucket(vector::Bucket kind) {
    try {
      bucket_.emplace(lab_, kind);
    } catch (const io::Error& error) {
      throw Lacks(error.what());
    }
  }

  // A GET that `signer` signs, or that is anonymous if there is none.
  Response get_as(const std::optional<wire::Credentials>& signer, bool presigned, std::string_view what) {
    Request request{"GET", target()};
    request.headers.set("Host", lab_.host_for(request));
    if (signer) lab_.sign(request, *signer, std::time(nullptr), presigned);
    try {
      return io::fetch(*lab_.endpoint, lab_.as_sent(request), lab_.answer_deadline());
    } catch (const io::Error& error) {
      throw Lacks(fmt::format("gives no answer to {} ({})", what, error.what()));
    }
  }

  void versions() {
    use_bucket(vector::Bucket::versioned);
    const auto id = must_succeed({"PUT", target(), {}, old_}, "a PUT").headers.get("x-amz-version-id");
    must_succeed({"PUT", target(), {}, new_}, "a PUT");
    if (!id || send({"GET", target({{"versionId", *id}})}, "a GET of a version").body != old_)
      throw Lacks("keeps no versions");
  }

  void public_bucket() {
    use_bucket(vector::Bucket::public_read);
    store();
    const char* what = "an anonymous GET in a public bucket";
    if (const Response response = get_as(std::nullopt, false, what); response.body != old_) answers(response, what);
  }

  // Stores an object with these headers, and wants the first of them back from a GET.
  void must_keep(trace::Headers headers, const trace::Headers& for_get, std::string_view what) {
    const auto [name, value] = headers.fields.front();
    headers.set("Content-MD5", wire::checksum("md5", old_));
    must_succeed({"PUT", target(), headers, old_}, what);
    const Response response = must_succeed({"GET", target(), for_get}, what);
    if (response.body != old_ || response.headers.get(name) != value) throw Lacks(fmt::format("ignores {}", what));
  }

  void object_lock() {
    use_bucket(vector::Bucket::locked);
    must_keep(retention_headers(), {}, "a retention period");
  }

  void customer_key() {
    const trace::Headers key = encryption_headers(Encryption::customer_key);
    must_keep(key, key, "a customer's key (SSE-C)");
    must_refuse({"GET", target()}, "a GET that lacks the customer's key");
  }

  void server_key() { must_keep(encryption_headers(Encryption::server_key), {}, "a request for encryption (SSE-S3)"); }

  void presigned_url() {
    store();
    const char* what = "a presigned URL";
    if (const Response response = get_as(lab_.credentials, true, what); response.body != old_) answers(response, what);
  }

  void second_credential() {
    store();
    if (lab_.second_credentials) {
      const Response response = get_as(lab_.second_credentials, false, "a second user");
      if (response.ok() || wire::xml_value(response.body, "Code") == "AccessDenied") return;
    }
    throw Lacks(fmt::format("knows no second user by the keys in {} and {}", second_access_key_variable,
                            second_secret_key_variable));
  }

  Lab& lab_;
  std::optional<CaseBucket> bucket_;  // Nothing for the lab's.
  std::string key_;
  std::string upload_;  // The id of an upload that is still open.
  const Content old_ = Content::payload(1, 1000);
  const Content new_ = Content::payload(2, 900);
};

}  // namespace

std::map<S3Feature, std::string> survey_s3(Lab& lab, const std::set<S3Feature>& features) {
  std::map<S3Feature, std::string> lacking;
  for (const S3Feature& feature : features) {
    try {
      FeatureProbe(lab).run(feature);
    } catch (const Lacks& lacks) {
      lacking[feature] = lab.redacted(fmt::format("without a token, the server {}", lacks.what()));
      const auto trouble = lab.server_trouble();
      if (trouble && lab.options.launch.empty())
        throw io::Error(fmt::format("{}, and then {}", lacking[feature], *trouble));
      if (trouble) lab.restart_server();
    }
  }
  return lacking;
}

}  // namespace objwire::run
