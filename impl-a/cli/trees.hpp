// `--recursive`: copying every object under a prefix to a directory, or the other way.
#pragma once

#include "cli/copier.hpp"

namespace objwire::cli {

/// `folder.key` is empty, or ends with a slash. A file that fails is reported, and the others go on.
Result<void> get_tree(Copier& copier, const CopyOptions& options, const ObjectName& folder);
Result<void> put_tree(Copier& copier, const CopyOptions& options, const ObjectName& folder);

}  // namespace objwire::cli
