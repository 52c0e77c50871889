// A store whose every object is 100 bytes of trouble.
#pragma once

#include <future>

#include "objwire/storage.hpp"
#include "support.hpp"

namespace objwire::test {

/// It fails odd offsets, and waits at kStall until it is let go.
class Moody final : public ObjectReader {
 public:
  static constexpr std::uint64_t kStall = 32;

  explicit Moody(std::shared_future<void> go) : go_(std::move(go)) {}
  const ObjectInfo& info() const override { return info_; }
  Result<void> read(std::uint64_t offset, MutableBytes to) override {
    if (offset == kStall) go_.wait_for(std::chrono::minutes(1));
    std::ranges::fill(to, std::byte{'x'});
    return offset % 2 == 0 ? Result<void>() : Error{};
  }

 private:
  ObjectInfo info_{.size = 100, .etag = "\"1\""};
  std::shared_future<void> go_;
};

class MoodyStore : public Storage {
 public:
  using Name = const ObjectName&;
  using Text = const std::string&;
  using Writer = Result<std::unique_ptr<ObjectWriter>>;
  explicit MoodyStore(std::shared_future<void> go) : go_(std::move(go)) {}
  Result<std::unique_ptr<ObjectReader>> open(Name) override { return std::make_unique<Moody>(go_); }

  Result<void> create_bucket(Text) override { return Error{}; }
  Result<void> find_bucket(Text) override { return Error{}; }
  Result<void> remove_bucket(Text) override { return Error{}; }
  Result<std::vector<BucketInfo>> list_buckets() override { return Error{}; }
  Writer create(Name) override { return Error{}; }
  Result<void> remove(Name) override { return Error{}; }
  Result<Listing> list(Text, const ListQuery&) override { return Error{}; }
  Result<std::string> create_upload(Name, const Headers&) override { return Error{}; }
  Result<UploadInfo> find_upload(Name, Text) override { return Error{}; }
  Result<std::vector<UploadInfo>> list_uploads(Text, Text, const Headers::value_type&, std::size_t) override {
    return Error{};
  }
  Writer create_part(Name, Text, std::uint32_t) override { return Error{}; }
  Result<std::vector<PartInfo>> list_parts(Name, Text) override { return Error{}; }
  Result<void> complete_upload(Name, Text, const std::vector<PartInfo>&, const ObjectInfo&,
                               const Precondition&) override {
    return Error{};
  }
  Result<void> abort_upload(Name, Text) override { return Error{}; }

 private:
  std::shared_future<void> go_;
};

}  // namespace objwire::test
