#include "abi/boundary.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace objwire::nic {

int unsupported(const char* call) noexcept {
  const NoCancel no_cancel;
  try {
    const Node::Lock node;
    node->log(EventKind::unsupported, {}, {IBV_WC_SUCCESS, call});
    if (node->unsupported_calls.insert(call).second) complain(std::string("not supported: ") + call);
  } catch (const std::exception&) {
    std::fprintf(stderr, "objwire nic: not supported: %s\n", call);
  }
  return errno = EOPNOTSUPP;
}

int report_failure(const char* call) noexcept {
  try {
    throw;
  } catch (const std::system_error& error) {
    const std::string_view what = error.what();
    char line[256];
    if (error.code().value() == EOPNOTSUPP) {
      std::snprintf(line, sizeof line, "%s: %.*s", call, static_cast<int>(what.rfind(": ")), what.data());
      return unsupported(line);
    }
    if (std::getenv("OBJWIRE_NIC_DEBUG") != nullptr) std::fprintf(stderr, "objwire nic: %s: %s\n", call, error.what());
    return errno = error.code().value();
  } catch (const std::exception&) {
    return errno = ENOMEM;
  }
}

}  // namespace objwire::nic

/// The log call of a provider. Ours, and the generated stubs, use it only to name an unsupported call, and give no
/// context. Another vendor's library, which a program may have loaded beside ours, gives one with its debugging
/// messages.
extern "C" void __verbs_log(verbs_context* context, std::uint32_t /*level*/, const char* format, ...) {
  if (context) return;
  char call[128];
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(call, sizeof call, format, arguments);
  va_end(arguments);
  objwire::nic::unsupported(call);
}
