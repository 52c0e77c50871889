#include "run/decide.hpp"

#include <doctest/doctest.h>

#include "small_traces.hpp"

namespace objwire::run {
namespace {

TEST_CASE("an outcome that surprises a vector blames no rule") {
  vector::Vector vector{.id = "transfer.mine", .rules = {"PLC-1"}};
  const CaseRecord record{.trace = judge::small::correct_get(), .unexpected = "it ended otherwise"};
  const CaseResult users = decide({&vector, vector.id}, record);
  CHECK(name(users.verdict) == "fail");
  CHECK(users.findings.empty());

  vector.built_in = true;
  const CaseResult ours = decide({&vector, vector.id}, record);
  CHECK(name(ours.verdict) == "error");
  CHECK(ours.findings.empty());
}

}  // namespace
}  // namespace objwire::run
