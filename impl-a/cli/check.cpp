#include "store/check.hpp"

#include "cli/commands.hpp"

namespace objwire::cli {

Result<void> check(const std::string& root) {
  const auto print = [](const std::string& line) { fmt::print("{}\n", line); };
  const store::CheckTotals totals = TRY(store::check(root, print));
  fmt::print("{} verified, {} with no checksum to verify, {} damaged\n", totals.verified, totals.unverified,
             totals.damaged);
  std::fflush(stdout);
  if (totals.damaged > 0) return fail(ErrorKind::system, "the store is damaged");
  return {};
}

}  // namespace objwire::cli
