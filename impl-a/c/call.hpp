// A started call, with the descriptor that says when it has ended and C's view of its report.
#pragma once

#include <mutex>

#include "base/deadline.hpp"
#include "c/boundary.hpp"
#include "objwire/client.hpp"

struct objwire_call {  // NOLINT(readability-identifier-naming): the name is C's
  using Start = std::function<objwire::Result<objwire::Call>(objwire::CallOptions, objwire::Client::Completion)>;

  static objwire::Result<void> start(const objwire_call_options* given, objwire_call** out, const Start& start);
  const objwire_report* view(const objwire::Report& report);

  objwire::Signal ended;
  std::optional<objwire::Call> call;

 private:
  std::once_flag viewed_;
  objwire_report view_{};
  objwire::c::HeadersView headers_;
  std::vector<objwire_entry> entries_;
  std::vector<const char*> prefixes_;
};
