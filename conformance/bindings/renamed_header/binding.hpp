// Core's token under another header, and nothing else changed.
#pragma once

#include "bindings/binding.hpp"

namespace objwire::wire {

/// `header` is in lower case.
std::shared_ptr<const Binding> renamed_header_binding(const std::string& header);

}  // namespace objwire::wire
