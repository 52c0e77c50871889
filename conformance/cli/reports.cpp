#include "cli/reports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/process.hpp"
#include "report/report.hpp"
#include "run/known_failures.hpp"
#include "vector/text_file.hpp"

namespace objwire::cli {
namespace {

std::vector<vector::KnownFailure> load_known_failures(const std::string& file) {
  return file.empty() ? std::vector<vector::KnownFailure>()
                      : vector::parse_known_failures(file, vector::read_file(file));
}

}  // namespace

Reports::Reports(const Arguments& arguments)
    : arguments_(arguments),
      known_(load_known_failures(arguments.known_failures)),
      json_(arguments.json),
      junit_(arguments.junit),
      markdown_(arguments.markdown),
      html_(arguments.html),
      new_list_(arguments.write_known_failures) {
  if (!arguments.save_traces.empty()) traces_ = std::make_unique<saved::Writer>(arguments.save_traces);
}

std::vector<std::string> Reports::known_failure_globs() const {
  std::vector<std::string> globs;
  // In a matrix, "CLIENT:SERVER:" may come before the case.
  for (const vector::KnownFailure& entry : known_) globs.push_back(entry.glob.substr(entry.glob.rfind(':') + 1));
  return globs;
}

int Reports::publish(run::Matrix matrix, const std::vector<vector::Vector>& vectors) {
  const bool lists_incomplete = std::ranges::count(known_, vector::incomplete_entry, &vector::KnownFailure::glob) > 0;
  report::Report report{std::move(matrix), io::own_path(), arguments_.expect == "incomplete" || lists_incomplete};
  report.verbose = arguments_.verbose;
  if (report.matrix.is_partial()) report.signal = io::caught_signal();
  report.list_problems = run::apply_known_failures(known_, report.matrix, vectors);
  // The files are written even if the terminal's report cannot be. The program's end reports that.
  std::fputs(report::to_text(report).c_str(), stdout);
  std::fflush(stdout);
  if (!arguments_.json.empty()) json_.write(report::to_json(report));
  if (!arguments_.junit.empty()) junit_.write(report::to_junit(report));
  if (!arguments_.markdown.empty()) markdown_.write(report::to_markdown(report));
  if (!arguments_.html.empty()) html_.write(report::to_html(report));
  if (traces_) traces_->finish(report.matrix, vectors);
  if (!arguments_.write_known_failures.empty()) new_list_.write(report::to_known_failures(report));
  if (report.signal != 0) throw io::Interrupted();
  return report.exit_status();
}

}  // namespace objwire::cli
