// The file that `put` reads.
#pragma once

#include "base/deadline.hpp"
#include "objwire/client.hpp"

namespace objwire::cli {

/// A regular file fails the upload if it changes meanwhile. "-", a pipe or a device is read to its end, or until
/// `stop`.
Result<Source> open_input(const std::string& path, const Signal& stop);

}  // namespace objwire::cli
