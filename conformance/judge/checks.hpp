// The checkers, by topic of the specification. Each reads the facts, and records the breaches that they show.
#pragma once

#include <fmt/core.h>

#include "judge/judge.hpp"
#include "model/history.hpp"
#include "model/sessions.hpp"

namespace objwire::judge {

class Court {
 public:
  explicit Court(const trace::Trace& trace) : facts(trace), history(facts), served(facts.served), asked(facts.asked) {}

  const Facts facts;
  const History history;
  const Sessions served;
  const Sessions asked;
  Judgement judgement;

  /// Records that the request or call broke `rule`. The text follows its title: "GetObject of k: ...".
  void breach(std::string_view rule, const View& view, const std::string& seen);
  void breach(std::string_view rule, const CallView& call, const std::string& seen);

  /// Whether a MUST has been found broken for it. The checks of last resort run last, and ask this first, so that one
  /// fault is laid to one rule.
  bool explained(const View& view) const { return explained_.contains(&view); }
  bool explained(const CallView& call) const;
  /// Whether the server has been found to break a MUST, which can make a correct client fail.
  bool server_at_fault() const;

 private:
  void record(std::string_view rule, const void* subject, trace::Stamp at, std::string seen);
  std::set<const void*> explained_;
};

// Servers, in the order in which they run.
void check_authority(Court& court);  // Which requests may be acted on: TOK, AUTH, SEC, OPS-2, ORD-3.
void check_ordering(Court& court);   // ORD.
void check_bounds(Court& court);     // PLC-2, PLC-4.
void check_replies(Court& court);    // REP-1, REP-3, REP-5, DEC-3, ERR-1, and the variants.
void check_stored(Court& court);     // What PUTs left behind.
void check_delivered(Court& court);  // What GETs delivered.
void check_parity(Court& court);     // Token requests against their plain twins.

// Clients.
void check_requests(Court& court);  // The form of each request.
void check_lifetime(Court& court);  // REG, INV.
void check_results(Court& court);   // What each call reported.

}  // namespace objwire::judge
