#include <algorithm>

#include "steps/client_case.hpp"
#include "steps/payload.hpp"
#include "wire/digest.hpp"

namespace objwire::run {
namespace {

struct StoreStep final : Step {
  PayloadSpec object;
  std::vector<std::uint64_t> parts;
  bool damaged = false;

  void declare(Fields& fields) override {
    object.declare(fields);
    fields.add("parts", parts, "The sizes of the parts of a multipart upload.").at_most(vector::largest_payload);
    fields.add("damaged", damaged, "Afterwards the object does not match its stored `checksum`.").only(Roles::client);
    fields.then([this](vector::Reader& reader, vector::Scope&) {
      if (damaged && !has_stored_checksum()) reader.fail(R"("damaged" needs a "checksum" other than md5)", "damaged");
    });
  }

  bool has_stored_checksum() const { return !object.checksum.empty() && object.checksum != "md5"; }
  bool runs_own_copies() const override { return true; }

  void add_needs(Needs& needs, DryRun& so_far) const override {
    object.add_needs(needs, so_far);
    if (!parts.empty()) needs.s3_features.insert({S3Feature::Kind::multipart_upload});
    std::uint64_t total = parts.empty() ? object.size.value_or(so_far.size) : 0;
    for (std::size_t index = 0; index < parts.size(); ++index) {
      so_far.parts[object.key].insert(index + 1);
      so_far.largest_part = std::max(so_far.largest_part, parts[index]);
      total += parts[index];
    }
    so_far.object_size = std::max(so_far.object_size, total);
  }

  void run(CaseRunner& runner) const override {
    for (unsigned copy = 0; copy < times; ++copy) store(runner, runner.key_prefix() + object.key_of(copy));
  }

  void add_checksum(trace::Request& request) const {
    if (object.checksum.empty()) return;
    request.headers.set(wire::find_checksum(object.checksum)->header, wire::checksum(object.checksum, request.body));
  }

  /// Returns the request that completes the upload.
  trace::Request upload_parts(CaseRunner& runner, const std::string& key) const {
    trace::Request creation{"POST", wire::make_target(runner.bucket(), key, {{"uploads", ""}}), object.all_headers()};
    if (has_stored_checksum()) creation.headers.set("x-amz-checksum-algorithm", trace::upper(object.checksum));
    runner.upstream().must(creation, label);
    const std::string id = runner.upstream().upload(key).id;
    std::vector<wire::CompletedPart> sent;
    for (const std::uint64_t size : parts) {
      const std::uint64_t number = sent.size() + 1;
      trace::Request part{
          "PUT", wire::make_target(runner.bucket(), key, {{"partNumber", std::to_string(number)}, {"uploadId", id}}),
          wire::customer_key_of(creation.headers), runner.fresh_payload(runner.adjusted(size))};
      add_checksum(part);
      sent.push_back({number, runner.upstream().must(part, label).headers.get("etag").value_or("")});
      if (!wire::listed_checksum(creation).empty())
        sent.back().checksums.emplace(object.checksum, wire::checksum(object.checksum, part.body));
    }
    return {"POST", wire::make_target(runner.bucket(), key, {{"uploadId", id}}), {}, wire::format_completion(sent)};
  }

  void store(CaseRunner& runner, const std::string& key) const {
    trace::Request request{"PUT", wire::make_target(runner.bucket(), key), object.all_headers()};
    std::uint64_t total = 0;
    if (parts.empty()) {
      total = runner.size_of(object.size);
      request.body = runner.fresh_payload(total);
      add_checksum(request);
    } else {
      request = upload_parts(runner, key);
      for (const std::uint64_t size : parts) total += runner.adjusted(size);
    }
    const trace::Response response = runner.upstream().must(request, label);
    runner.note_size(key, total);
    runner.note_stored(label, key, parts, response);
    if (damaged) dynamic_cast<ClientCase&>(runner).damage(key);
  }
};

}  // namespace

Verb store_verb() { return make_verb<StoreStep>("store", Roles::all, "Stores an object over plain HTTP."); }

}  // namespace objwire::run
