// Traces in Chrome's trace-event JSON, which Perfetto opens.
#pragma once

#include <string>
#include <vector>

#include "judge/judge.hpp"

namespace objwire::saved {

/// The time axis counts stamps, which give the order of events and not their times.
class PerfettoFile {
 public:
  /// Adds a case, as a process with tracks of its own. Throws io::Error if the file would be too large.
  void add(const std::string& title, const trace::Trace& trace, const std::vector<judge::Finding>& findings);
  bool empty() const { return cases_ == 0; }
  std::string text() const;

 private:
  std::string events_;
  unsigned cases_ = 0;
};

}  // namespace objwire::saved
