// Converts exceptions into the error conventions of the verbs API.
#pragma once

#include <type_traits>

#include "device/node.hpp"

namespace objwire::nic {

/// Turns a verb's result into the convention of calls that fail with -1.
inline int minus_one_unless_zero(int code) { return code == 0 ? 0 : -1; }

/// Sets errno from the exception in flight, and returns it. Logs the call if it was unsupported.
int report_failure(const char* call) noexcept;
/// Logs that the call is unsupported, sets errno, and returns EOPNOTSUPP.
int unsupported(const char* call) noexcept;

/// Runs the body of a verb. One that returns a pointer fails with null, and one that returns nothing with errno's
/// value.
template <class Body>
auto verb(const char* call, Body body) noexcept {
  using Result = decltype(body());
  const NoCancel no_cancel;
  try {
    if constexpr (std::is_void_v<Result>) {
      body();
      return 0;
    } else {
      return body();
    }
  } catch (const std::exception&) {
    const int code = report_failure(call);
    if constexpr (std::is_void_v<Result>) {
      return code;
    } else {
      return Result{};
    }
  }
}

template <std::size_t size>
struct CallName {
  constexpr CallName(const char (&name)[size]) { std::copy_n(name, size, text); }
  char text[size]{};
};

/// Fills a slot of a function table with a call that fails as unsupported.
template <CallName name, class Result, class... Arguments>
void lacks(Result (*&slot)(Arguments...)) {
  slot = [](Arguments...) -> Result {
    const int code = unsupported(name.text);
    if constexpr (std::is_same_v<Result, int>) {
      return code;
    } else {
      return Result();
    }
  };
}

// Each part of the ABI fills its own slots of the function tables.
void install_queries(Context& context);
void install_completions(Context& context);
void install_queue_pairs(Context& context);
void install_posting(Context& context);
void install_builders(QueuePair& qp);

/// Ends a registration, or a queue pair's part in the fabric, without freeing the object.
void revoke(Node& node, const Region& region);
void retire(Node& node, QueuePair& qp);

}  // namespace objwire::nic
