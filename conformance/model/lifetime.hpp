// Late accesses to a client's window, and whether the window should have been released by then.
#pragma once

#include "model/facts.hpp"

namespace objwire::judge {

class Model;

/// A probe of the suite's, or a server's operation that arrived after its call had returned.
struct LateAccess {
  /// What had become of the window.
  enum class Window {
    in_use,        // It may still be in use.
    deregistered,  // Its standing registration had been reported as ended.
    finished,      // Its call had returned, and its request had left no doubt.
    in_doubt,      // Its call had returned, or a later attempt had filled the buffer, with its request in doubt.
    unreleased,    // The same for an ow1 token.
    revoked,       // It was in doubt, and an earlier probe had found it closed.
  };

  const CallView* call = nullptr;
  const View* request = nullptr;  // The request as the client sent it.
  Window window = Window::in_use;
  trace::Stamp at = 0;
  bool write = true;
  bool outside = false;  // It aimed just beside the window.
  bool by_server = false;
  bool landed = false;
  std::optional<std::string> harm;  // What it did to the caller's memory.
};

std::vector<LateAccess> find_late_accesses(const Model& model);

}  // namespace objwire::judge
