#include "store/draft.hpp"

#include "store/record.hpp"

namespace objwire::store {

Draft::Draft(const Disk& disk, Publish publish)
    : disk_(disk), publish_(std::move(publish)), name_(disk.new_scratch_path()) {}

Result<std::unique_ptr<Draft>> Draft::create(const Disk& disk, Publish publish) {
  auto draft = std::make_unique<Draft>(disk, std::move(publish));
  draft->file_ = TRY(create_file(draft->name_.path()));
  return draft;
}

Result<void> Draft::commit(const ObjectInfo& info, const Precondition& precondition) {
  TRY(write_description(fd(), info));
  TRY(disk_.sync(fd()));
  return publish_(name_.path(), precondition);
}

}  // namespace objwire::store
