#include <algorithm>

#include "server/features.hpp"
#include "server/operations.hpp"

namespace objwire::server {

protocol::Xml account_element(const char* name, const Exchange& exchange) {
  return {name, "", {{"ID", exchange.claim.access_key}, {"DisplayName", exchange.claim.access_key}}};
}

Result<void> list_buckets(Exchange& exchange) {
  const std::string& region = exchange.service.config.region;
  const bool here = exchange.target.parameter("bucket-region").value_or(region) == region;
  const std::string prefix = exchange.target.parameter("prefix").value_or("");
  const std::string after = exchange.target.parameter("continuation-token").value_or("");
  const std::uint64_t limit = TRY(exchange.number("max-buckets", UINT64_MAX, UINT64_MAX));
  if (limit == 0) return s3_error(400, "InvalidArgument", "max-buckets is at least 1.");
  auto all = TRY(exchange.storage().list_buckets());
  std::erase_if(all,
                [&](const BucketInfo& one) { return !here || !one.name.starts_with(prefix) || one.name <= after; });
  std::ranges::sort(all, {}, &BucketInfo::name);
  protocol::Xml result{"ListAllMyBucketsResult"};
  if (all.size() > limit) {
    all.resize(limit);
    result.add("ContinuationToken", all.back().name);
  }
  if (exchange.target.parameter("prefix")) result.add("Prefix", prefix);
  result.children.push_back(account_element("Owner", exchange));
  protocol::Xml& buckets = result.add("Buckets");
  for (const BucketInfo& bucket : all) {
    buckets.add("Bucket").children = {{"Name", bucket.name},
                                      {"CreationDate", format_time(bucket.created, TimeFormat::iso)},
                                      {"BucketRegion", region}};
  }
  return exchange.respond(result);
}

Result<void> create_bucket(Exchange& exchange) {
  if (!exchange.body.empty()) {
    const protocol::Xml settings = TRY(protocol::Xml::parse(exchange.body));
    for (const protocol::Xml& setting : settings.children) {
      const bool empty = setting.text.empty() && setting.children.empty();
      if (setting.name != "LocationConstraint" && !empty) return not_implemented(setting.name + " on a new bucket");
    }
  }
  const std::string& bucket = exchange.name.bucket;
  if (auto valid = protocol::check_new_bucket_name(bucket); !valid && !exchange.storage().find_bucket(bucket)) {
    return valid;
  }
  if (auto created = exchange.storage().create_bucket(bucket); !created) {
    // S3 lets an owner create a bucket again in this one region.
    const bool again = created.error().cause() == ErrorCause::bucket_exists;
    if (!again || exchange.service.config.region != "us-east-1") return created;
  }
  set_header(exchange.reply, "location", '/' + bucket);
  return exchange.respond(200);
}

Result<void> head_bucket(Exchange& exchange) {
  TRY(exchange.storage().find_bucket(exchange.name.bucket));
  set_header(exchange.reply, "x-amz-bucket-region", exchange.service.config.region);
  return exchange.respond(200);
}

Result<void> delete_bucket(Exchange& exchange) {
  TRY(exchange.storage().remove_bucket(exchange.name.bucket));
  return exchange.respond(204);
}

Result<void> get_bucket_location(Exchange& exchange) {
  TRY(exchange.storage().find_bucket(exchange.name.bucket));
  const std::string& region = exchange.service.config.region;
  return exchange.respond(protocol::Xml{"LocationConstraint", region == "us-east-1" ? "" : region});
}

}  // namespace objwire::server
