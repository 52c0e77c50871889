// The dialects that the suite knows: how one is chosen, and how one is recognised.
#pragma once

#include "bindings/binding.hpp"

namespace objwire::wire {

/// Core's comes first.
const Bindings& known_bindings();
std::vector<std::string> dialect_names();

/// The binding that --dialect and --token-header select. Either may be empty. Null if the dialect is unknown, or if it
/// has its token in another header than that one.
std::shared_ptr<const Binding> select_binding(std::string_view dialect, std::string_view header);

/// The bindings whose requests a Core server would take for plain ones, with which such a server can be probed.
Bindings bindings_with_own_header();

/// If a client's request, which the run's binding has read, is of another dialect: words that say so, and what to do.
std::optional<std::string> foreign_dialect(const trace::Request& request);

/// The value of a line such as "x-amz-rdma-token: value", in any known dialect. Other text is returned as it is.
std::string_view without_token_header(std::string_view line);

}  // namespace objwire::wire
