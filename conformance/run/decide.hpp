// Decides a case's verdict from its record.
#pragma once

#include <functional>

#include "run/result.hpp"
#include "steps/case_runner.hpp"

namespace objwire::run {

/// The verdict, from the record alone. `objwire judge` calls it too, so it may read only what run/saved/fields.hpp
/// lists: the vector has no steps then.
CaseResult decide(const Case& which, const CaseRecord& recording);

/// Adds what the judge makes of a server that had died after the case, or no longer answered.
void add_server_trouble(CaseResult& result, const std::string& trouble);

/// Passes each text of the result through `without_secrets`.
void redact(CaseResult& result, const std::function<std::string(const std::string&)>& without_secrets);

}  // namespace objwire::run
