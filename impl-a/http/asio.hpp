// Asio, for this folder's source files alone: it is slow to compile.
//
// A connection belongs to one thread, so it uses Asio's synchronous calls in non-blocking mode, and waits through its
// Deadline. An event loop for each connection would cost three more descriptors.
#pragma once

#include <boost/asio/io_context.hpp>

namespace objwire::http {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

/// Owns sockets, and is never run. It is never destroyed either, since a name look-up may outlast main().
asio::io_context& shared_context();

}  // namespace objwire::http
