#include <functional>
#include <mutex>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/s3.hpp"
#include "store/bucket.hpp"
#include "store/store.hpp"

namespace b {
namespace {

constexpr uint64_t max_key_bytes = 1024;
constexpr uint64_t max_document_bytes = 4 << 20;

/// Gathers a body, and then hands it over whole.
class Gathering : public Exchange {
 public:
  Gathering(std::unique_ptr<Reservation> room, const Request& request, std::function<Response(Part)> then)
      : body_{.room = std::move(room), .checksums = checksums_of(request.headers)}, then_(std::move(then)) {
    body_.bytes.reserve(*request.length);
  }
  bool write(std::string_view bytes) override {
    body_.bytes += bytes;
    md5_.update(bytes);
    return true;
  }
  void set_trailer(const Headers& trailer) override {
    for (const auto& [name, value] : trailer.fields) body_.checksums.set(name, value);
  }
  Response finish() override {
    body_.md5 = md5_.finish();
    return then_(std::move(body_));
  }

 private:
  Part body_;
  Digest md5_{"md5"};
  std::function<Response(Part)> then_;
};

/// What a request may leave in memory. Reading, deleting and completing are free, so they work in a full store.
uint64_t cost_of(Operation operation, const Request& request) {
  if (request.method != "PUT" && operation != Operation::create_upload) return 0;
  uint64_t overhead = 512 + request.path.size();
  for (const auto& [name, value] : request.headers.fields) overhead += name.size() + value.size();
  return std::min(*request.length, UINT64_MAX - overhead) + overhead;
}

/// Amazon's rules for the name of a general-purpose bucket.
bool is_bucket_name(std::string_view name) {
  if (name.size() < 3 || name.size() > 63 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != name.npos)
    return false;
  const auto labels = split(name, '.');
  for (const auto label : labels) {
    if (label.empty() || label.starts_with('-') || label.ends_with('-')) return false;
  }
  for (const char* reserved : {"xn--", "sthree-", "amzn-s3-demo-"}) {
    if (name.starts_with(reserved)) return false;
  }
  for (const char* reserved : {"-s3alias", "--ol-s3", ".mrap", "--x-s3", "--table-s3"}) {
    if (name.ends_with(reserved)) return false;
  }
  const bool like_ip_address = labels.size() == 4 && name.find_first_not_of("0123456789.") == name.npos;
  return !like_ip_address;
}

class MemoryStore : public Store {
 public:
  explicit MemoryStore(uint64_t capacity) : free_(capacity) {}

  std::unique_ptr<Exchange> begin(Request request) override {
    const Operation operation = operation_of(request);
    if (request.key().size() > max_key_bytes) throw S3Error(400, "KeyTooLongError", "A key has at most 1,024 bytes.");
    if (!is_utf8(request.key())) throw S3Error(400, "InvalidURI", "The key is not UTF-8.");
    if (operation != Operation::put_object && operation != Operation::put_part && request.length > max_document_bytes)
      throw S3Error(400, "MaxMessageLengthExceeded", "A body that is not a payload has at most 4 MiB.");
    return std::make_unique<Gathering>(std::make_unique<Reservation>(free_, cost_of(operation, request)), request,
                                       [=, this](Part body) { return handle(operation, request, std::move(body)); });
  }

  void check_destination(const Request& put) override {
    const std::lock_guard lock(mutex_);
    bucket_of(put).check_upload(put);
  }

  void expire_uploads(Clock::time_point cutoff) override {
    const std::lock_guard lock(mutex_);
    for (auto& [name, bucket] : buckets_) bucket.expire_uploads(cutoff);
  }

 private:
  Bucket& bucket_of(const Request& request) {
    const auto found = buckets_.find(request.bucket());
    if (found == buckets_.end()) throw S3Error(404, "NoSuchBucket", "The bucket does not exist.");
    return found->second;
  }

  Response handle(Operation operation, const Request& request, Part body) {
    const std::lock_guard lock(mutex_);
    if (operation == Operation::list_buckets) return list_buckets();
    if (operation == Operation::create_bucket) return create_bucket(request.bucket(), std::move(body));
    if (operation != Operation::delete_bucket) return bucket_of(request).handle(operation, request, std::move(body));
    if (!bucket_of(request).empty()) throw S3Error(409, "BucketNotEmpty", "Delete the bucket's objects first.");
    buckets_.erase(request.bucket());
    return {.status = 204};
  }

  Response list_buckets() const {
    std::string entries;
    for (const auto& [name, bucket] : buckets_) {
      entries += "<Bucket>" + xml_element("Name", name) + xml_element("CreationDate", iso_time(bucket.created())) +
                 "</Bucket>";
    }
    return xml_response(200, "ListAllMyBucketsResult", user_element("Owner") + "<Buckets>" + entries + "</Buckets>");
  }

  Response create_bucket(const std::string& name, Part body) {
    if (!is_bucket_name(name)) {
      throw S3Error(400, "InvalidBucketName",
                    "A bucket's name has 3 to 63 of a-z, 0-9 and inner hyphens and dots. It is no IP address, and has "
                    "no reserved prefix or suffix.");
    }
    if (!xml_select(body.bytes, "/CreateBucketConfiguration/*[name() != 'LocationConstraint']").empty())
      throw S3Error(501, "NotImplemented", "The memory store has no settings for a bucket.");
    // In us-east-1, which a request names by naming no other, S3 lets an owner make a bucket again.
    const bool elsewhere = !xml_select(body.bytes, "//LocationConstraint[. != '' and . != 'us-east-1']").empty();
    if (buckets_.try_emplace(name, std::move(body.room)).second || !elsewhere) return {};
    throw S3Error(409, "BucketAlreadyOwnedByYou", "The bucket exists.");
  }

  std::atomic<uint64_t> free_;
  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
};

}  // namespace

std::unique_ptr<Store> make_memory_store(uint64_t capacity) { return std::make_unique<MemoryStore>(capacity); }

}  // namespace b
