#include "server/operations.hpp"

namespace objwire::server {
namespace {

constexpr std::size_t kMaxKeys = 1000;

Error conditional() { return s3_error(501, "NotImplemented", "This server does not implement conditional deletes."); }

Result<void> delete_entry(Exchange& exchange, const protocol::Xml& entry) {
  const ObjectName name{exchange.name.bucket, entry.field("Key")};
  TRY(protocol::check_key(name.key));
  TRY(exchange.authorize("DeleteObject", name));
  const std::string version = entry.field("VersionId");
  if (!version.empty()) TRY(exchange.check_version(version));
  if (!(entry.field("ETag") + entry.field("Size") + entry.field("LastModifiedTime")).empty()) return conditional();
  return TRY(exchange.storage_for("DeleteObject", version))->remove(name);
}

}  // namespace

Result<void> delete_object(Exchange& exchange) {
  if (exchange.header("if-match")) return conditional();
  TRY(exchange.check_version(exchange.target.parameter("versionId")));
  TRY(exchange.storage().remove(exchange.name));
  return exchange.respond(204);
}

Result<void> delete_objects(Exchange& exchange) {
  TRY(exchange.storage().find_bucket(exchange.name.bucket));
  protocol::Xml request = TRY(protocol::Xml::parse(exchange.body));
  const bool quiet = request.field("Quiet") == "true";
  std::erase_if(request.children, [](const protocol::Xml& child) { return child.name != "Object"; });
  if (request.name != "Delete" || request.children.empty() || request.children.size() > kMaxKeys) {
    return s3_error(400, "MalformedXML", "Expected Delete, with 1 to {} objects.", kMaxKeys);
  }
  protocol::Xml result{"DeleteResult"};
  for (const protocol::Xml& entry : request.children) {
    const auto deleted = delete_entry(exchange, entry);
    if (!deleted) {
      const Error error = visible_error(deleted.error());
      result.add("Error").children = {{"Key", entry.field("Key")}, {"Code", error.code}, {"Message", error.message}};
    } else if (!quiet) {
      result.add("Deleted").add("Key", entry.field("Key"));
    }
  }
  return exchange.respond(result);
}

}  // namespace objwire::server
