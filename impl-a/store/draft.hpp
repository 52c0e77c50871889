// A file that is being written in tmp/.
#pragma once

#include "store/disk.hpp"

namespace objwire::store {

class Draft final : public ObjectWriter {
 public:
  /// Gives the finished file its name.
  using Publish = std::function<Result<void>(const std::string& path, const Precondition& precondition)>;

  static Result<std::unique_ptr<Draft>> create(const Disk& disk, Publish publish);
  Draft(const Disk& disk, Publish publish);

  int fd() const { return file_.get(); }
  Result<void> append(Bytes bytes) override { return write_all(fd(), bytes); }
  Result<void> commit(const ObjectInfo& info, const Precondition& precondition) override;

 private:
  const Disk& disk_;
  Publish publish_;
  Scratch name_;
  Descriptor file_;
};

}  // namespace objwire::store
