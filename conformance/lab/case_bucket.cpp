#include "lab/case_bucket.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "wire/digest.hpp"
#include "wire/s3.hpp"

namespace objwire::run {

using vector::Bucket;

// A launched program that has the user's own credentials or bucket may be a gateway to a store that others share.
static bool is_disposable(const Options& options) {
  return !options.launch.empty() && !options.access.own_credentials && options.bucket.empty();
}

std::optional<std::string> why_forbidden(const Options& options, Bucket kind) {
  if (is_disposable(options) || (kind != Bucket::public_read && kind != Bucket::locked)) return std::nullopt;
  const bool is_public = kind == Bucket::public_read;
  const char* permission = is_public ? "public-bucket" : "object-lock";
  if (std::ranges::count(options.allowed, permission) > 0) return std::nullopt;
  return fmt::format("would {}: needs --allow {}", is_public ? "make a bucket public" : "lock an object", permission);
}

CaseBucket::CaseBucket(Lab& lab, Bucket kind) : lab_(lab), kind_(kind), name_(lab.bucket) {
  // A user who names a bucket expects the run to stay in it, and can give it versions.
  if (kind == Bucket::usual || (kind == Bucket::versioned && !lab.options.bucket.empty())) return;
  name_ = fmt::format("{}-{}", lab.prefix, random_hex(4));
  trace::Request creation = lab.bucket_creation(name_);
  if (kind == Bucket::locked) creation.headers.set("x-amz-bucket-object-lock-enabled", "true");
  const io::Shield until_it_is_set_up;
  // A request that gets no clear answer may still have made the bucket.
  made_ = true;
  try {
    const trace::Response response = lab.ask(creation);
    made_ = response.status / 100 != 4 && response.status != 501;
    if (!response.ok()) {
      throw io::Error(fmt::format("answers a request for {} with {}",
                                  kind == Bucket::locked ? "a bucket with Object Lock" : "a second bucket",
                                  wire::describe_status(response)));
    }
    if (kind == Bucket::versioned) {
      configure("versioning", R"(<VersioningConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)"
                              "<Status>Enabled</Status></VersioningConfiguration>");
    } else if (kind == Bucket::public_read) {
      configure("policy",
                fmt::format(R"({{"Version": "2012-10-17", "Statement": [{{"Effect": "Allow", "Principal": "*", )"
                            R"("Action": ["s3:GetObject"], "Resource": ["arn:aws:s3:::{}/*"]}}]}})",
                            name_));
    }
  } catch (const io::Error&) {
    remove();
    throw;
  }
}

void CaseBucket::configure(const char* setting, const std::string& document) {
  trace::Request request{"PUT", wire::make_target(name_, "", {{setting, ""}}), {}, trace::Content(document)};
  request.headers.set("Content-MD5", wire::checksum("md5", request.body));
  const trace::Response response = lab_.ask(request);
  if (!response.ok())
    throw io::Error(
        fmt::format("answers a request to set a bucket's {} with {}", setting, wire::describe_status(response)));
}

// A case stores too few versions to fill a page of the listing.
bool CaseBucket::remove_versions() {
  const trace::Response listing = lab_.ask({"GET", wire::make_target(name_, "", {{"versions", ""}})});
  const std::vector<std::string> keys = wire::xml_values(listing.body, "Key");
  const std::vector<std::string> versions = wire::xml_values(listing.body, "VersionId");
  if (!listing.ok() || keys.size() != versions.size()) return false;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    trace::Request request{"DELETE", wire::make_target(name_, keys[index], {{"versionId", versions[index]}})};
    if (kind_ == Bucket::locked) request.headers.set("x-amz-bypass-governance-retention", "true");
    if (!lab_.ask(request).ok()) return false;
  }
  return true;
}

void CaseBucket::remove() {
  if (!std::exchange(made_, false)) return;
  const io::Shield shield;
  try {
    if (!remove_versions()) lab_.remove_objects(name_, lab_.prefix + "/");
    const trace::Response response = lab_.ask({"DELETE", wire::make_target(name_)});
    if (response.ok() || response.status == 404) return;
  } catch (const io::Error&) {  // The bucket is left, and the user is told.
  }
  if (!is_disposable(lab_.options)) fmt::print(stderr, "objwire: could not remove the bucket s3://{}/\n", name_);
}

}  // namespace objwire::run
