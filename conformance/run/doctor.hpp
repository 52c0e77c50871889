// What a run needs of this machine and of the server, checked one thing at a time.
#pragma once

#include <functional>

#include "lab/options.hpp"

namespace objwire::run {

struct Checkup {
  enum class State { ok, note, fix };
  State state = State::ok;
  std::string subject;
  std::string text;  // For `fix`, what is wrong and what to do.
};

/// Tells `found` of each check as it ends. It checks a server only if the options name one.
void examine(const Options& options, const std::function<void(const Checkup&)>& found);

}  // namespace objwire::run
