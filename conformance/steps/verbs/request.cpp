#include "steps/case_runner.hpp"
#include "steps/transfer.hpp"

namespace objwire::run {
namespace {

struct OtherRequestStep final : TransferStep {
  enum class Operation { head, remove, list, tagging, copy, create, complete, abort };
  Operation operation = Operation::head;

  void declare(Fields& fields) override {
    fields
        .choice("operation", operation, {"head", "delete", "list", "tagging", "copy", "create", "complete", "abort"},
                "The S3 operation. The last three are those of a multipart upload, and `copy` copies the key `k`.")
        .required();
    TransferStep::declare(fields);
  }

  void add_needs(Needs& needs, DryRun& so_far) const override {
    TransferStep::add_needs(needs, so_far);
    if (operation == Operation::create) needs.s3_features.insert({S3Feature::Kind::multipart_upload});
    if (operation == Operation::copy) needs.s3_features.insert({S3Feature::Kind::copy});
    if (operation == Operation::tagging) needs.s3_features.insert({S3Feature::Kind::tagging});
  }

  PendingRequest::Kind kind() const override { return PendingRequest::Kind::other_s3; }
  bool only_manages_upload() const override { return operation == Operation::create || operation == Operation::abort; }
  bool completes_upload() const override { return operation == Operation::complete; }
  std::vector<std::string> usual_server_outcomes() const override { return {plain ? "any" : "ok"}; }

  trace::Request http_request(CaseRunner& runner, const std::string& key) const override {
    if (completes_upload()) return runner.upstream().completion(key);
    RequestParts parts = request_parts(runner, key);
    switch (operation) {
      case Operation::head: parts.method = "HEAD"; break;
      case Operation::remove: parts.method = "DELETE"; break;
      case Operation::list:
        parts.key.clear();
        parts.query = {{"list-type", "2"}, {"prefix", key}};
        break;
      case Operation::tagging: parts.query["tagging"] = ""; break;
      case Operation::copy:
        parts.method = "PUT";
        parts.headers.set("x-amz-copy-source", wire::make_target(parts.bucket, runner.key_prefix() + "k"));
        break;
      case Operation::create:
        parts.method = "POST";
        parts.query["uploads"] = "";
        break;
      case Operation::abort:
        parts.method = "DELETE";
        parts.query["uploadId"] = upload_id(runner, key);
        break;
      case Operation::complete: break;
    }
    return parts.request();
  }
};

}  // namespace

Verb request_verb() {
  return make_verb<OtherRequestStep>("request", Roles::server,
                                     "Sends an S3 request that moves no payload, with a token.");
}

}  // namespace objwire::run
