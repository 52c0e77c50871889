// The judge on one exchange of live traffic, of which no buffer, caller, twin or stored object is known.
#pragma once

#include "judge/judge.hpp"

namespace objwire::judge {

/// Judges `trace.served[subject]`. The other exchanges are what it refers to: those that opened its session and its
/// connection, and those that name its sequence number. The accesses are all its own.
///
/// No signature is verified: Signing::valid means only that it covers the token, and Signing::superseded that it is of
/// a kind which we do not read.
Judgement judge_live(trace::Trace trace, std::size_t subject);

}  // namespace objwire::judge
