// A page of ListObjectsV2, as a client reads it.
#pragma once

#include "base/error.hpp"
#include "objwire/client.hpp"

namespace objwire::protocol {

Result<ListPage> parse_list_page(std::string_view body);

}  // namespace objwire::protocol
