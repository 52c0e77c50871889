// One case, from its vector to its verdict.
#pragma once

#include "callers/adapter.hpp"
#include "run/plan.hpp"
#include "run/result.hpp"
#include "run/suite.hpp"
#include "steps/case_runner.hpp"

namespace objwire::run {

/// A peer speaks another dialect. That ends the run, since every case would only say the same.
struct OtherDialect : io::Error {
  using io::Error::Error;
};

/// Runs the case's steps, and judges nothing. `adapter` is null for a server's case.
CaseRecord record_case(Lab& lab, const Case& which, Adapter* adapter);

/// Performs the case and decides it. `traces` may be null.
CaseResult run_case(Lab& lab, const Profile& profile, const Case& which, Adapter* adapter, saved::Writer* traces);

}  // namespace objwire::run
