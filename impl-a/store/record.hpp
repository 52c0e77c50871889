// An object's file: the payload, a description, and a footer. docs/store.md gives the format.
#pragma once

#include "base/descriptor.hpp"
#include "objwire/storage.hpp"

namespace objwire::store {

/// The code of an error that stays until the file is repaired, replaced or removed.
inline constexpr const char* kDamaged = "Damaged";
Error damage(const std::string& path, std::string_view reason);
/// The error, with the object's name in front.
Error naming(const ObjectName& name, Error error);

std::string encode_description(const ObjectInfo& info);
std::optional<ObjectInfo> parse_description(std::string_view bytes);

/// Ends a file whose payload has been written.
Result<void> write_description(int fd, const ObjectInfo& info);

class Record final : public ObjectReader {
 public:
  /// Null if there is no such file.
  static Result<std::unique_ptr<Record>> open(const std::string& path);
  Record(Descriptor file, ObjectInfo info) : file_(std::move(file)), info_(std::move(info)) {}

  const ObjectInfo& info() const override { return info_; }
  Result<void> read(std::uint64_t offset, MutableBytes to) override { return read_at(file_.get(), offset, to); }
  std::optional<Loan> lend(Range range) override;
  std::string identity() const override;
  int fd() const { return file_.get(); }

 private:
  Descriptor file_;
  ObjectInfo info_;
};

/// Like Record::open, but a file whose name is not the hash of its key is damaged.
Result<std::unique_ptr<Record>> open_object(const std::string& path);
/// The same, with the name in any error.
Result<std::unique_ptr<Record>> open_object(const std::string& path, const ObjectName& name);

}  // namespace objwire::store
