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
CaseRecord perform(Lab& lab, const Case& which, Adapter* adapter);

/// The verdict, from the record alone. `objwire judge` calls it too, so it may read only what run/saved/fields.hpp
/// lists: the vector has no steps then.
CaseResult decide(const Case& which, const CaseRecord& recording);

/// Passes each text of the result through `without_secrets`.
void redact(CaseResult& result, const std::function<std::string(const std::string&)>& without_secrets);

/// Fails a case after which the server had died, or no longer answered.
void blame_for_trouble(CaseResult& result, const std::string& trouble);

/// Performs the case and decides it. `traces` may be null.
CaseResult run_case(Lab& lab, const Profile& profile, const Case& which, Adapter* adapter, saved::Writer* traces);

}  // namespace objwire::run
