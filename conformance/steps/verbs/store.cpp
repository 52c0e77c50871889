#include <algorithm>

#include "steps/case_runner.hpp"
#include "steps/payload.hpp"
#include "wire/digest.hpp"

namespace objwire::run {
namespace {

struct StoreStep final : Step {
  PayloadSpec object;
  std::vector<std::uint64_t> parts;

  void declare(Fields& fields) override {
    object.declare(fields);
    fields.add("parts", parts, "The sizes of the parts of a multipart upload.").at_most(vector::largest_payload);
  }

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

  void store(CaseRunner& runner, const std::string& key) const {
    trace::Request request{"PUT", wire::make_target(runner.bucket(), key), object.all_headers()};
    std::uint64_t total = 0;
    if (parts.empty()) {
      total = runner.size_of(object.size);
      request.body = runner.fresh_payload(total);
      if (!object.checksum.empty())
        request.headers.set(wire::find_checksum(object.checksum)->header,
                            wire::checksum(object.checksum, request.body));
    } else {
      runner.upstream().must({"POST", wire::make_target(runner.bucket(), key, {{"uploads", ""}}), object.all_headers()},
                             label);
      for (std::size_t part = 0; part < parts.size(); ++part) {
        const std::string target = wire::make_target(
            runner.bucket(), key,
            {{"partNumber", std::to_string(part + 1)}, {"uploadId", runner.upstream().upload(key).id}});
        runner.upstream().must(
            {"PUT", target, wire::customer_key_of(request.headers), runner.fresh_payload(runner.adjusted(parts[part]))},
            label);
        total += runner.adjusted(parts[part]);
      }
      request = runner.upstream().completion(key);
    }
    const trace::Response response = runner.upstream().must(request, label);
    runner.note_size(key, total);
    runner.note_stored(label, key, parts, response);
  }
};

}  // namespace

Verb store_verb() { return make_verb<StoreStep>("store", Roles::all, "Stores an object over plain HTTP."); }

}  // namespace objwire::run
