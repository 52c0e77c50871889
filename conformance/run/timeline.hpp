// A case's events in words, and the few of them that explain a finding.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "judge/judge.hpp"

namespace objwire::run {

/// One event of a timeline, among the parties "caller", "client", "proxy", "server", "memory" and "suite".
struct Moment {
  enum class Kind { request, response, transfer, remark, gap };
  Kind kind = Kind::remark;
  std::string from;
  std::string to;    // Empty for a remark.
  std::string text;  // Any lines after the first quote header fields.

  std::set<const judge::Rule*> decides;   // The broken rules whose findings rest on it.
  std::set<const judge::Rule*> concerns;  // Those rules, and the rules whose findings show it as context.
  std::size_t left_out = 0;               // Of a gap: how many events it stands for.
};

/// The events of a whole case, oldest first. A long case gets gaps, but never in place of a deciding event.
std::vector<Moment> timeline(const trace::Trace& trace, const std::vector<judge::Finding>& findings);

/// Every event that decides `rule`, and as many of those around them as fit in a few lines.
std::vector<Moment> excerpt(const std::vector<Moment>& timeline, const judge::Rule& rule);

/// The timeline as text. The line of a deciding event starts with ">".
std::vector<std::string> lines_of(const std::vector<Moment>& timeline);

}  // namespace objwire::run
