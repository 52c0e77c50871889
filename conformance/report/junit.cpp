// JUnit XML. It has a failure or an error exactly when the exit status is not 0.
#include <fmt/format.h>

#include "report/conclusion.hpp"
#include "report/summary.hpp"
#include "report/text.hpp"

namespace objwire::report {
namespace {

using run::CaseResult;
using run::RunResult;
using run::Verdict;

struct Counts {
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  std::size_t skipped = 0;

  std::string attributes(double seconds) const {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", tests, failures, errors,
                       skipped, seconds);
  }
};

struct TestCase {
  std::string group;
  std::string name;
  double seconds = 0;
  std::string_view element;  // "failure", "error", "skipped", or empty for a pass.
  std::string type;
  std::string message;
  std::string detail;
};

TestCase test_case(const RunResult& run, const CaseResult& result, const std::string& program) {
  TestCase test{result.vector->group(), result.id, result.seconds, "", "", result.message};
  const judge::Finding* finding = first_finding(result);
  if (finding != nullptr) test.detail = case_text(run, result, program);
  if (result.verdict == Verdict::skip) test.element = "skipped";
  if (result.verdict == Verdict::error) test.element = "error";
  if (result.verdict != Verdict::fail) return test;
  const std::string rule = finding != nullptr ? finding->rule->id : "expectation";
  test.element = result.known_failure ? "skipped" : "failure";
  test.type = result.known_failure ? "" : rule;
  test.message = fmt::format("[{}] {}", rule, result.message);
  if (result.known_failure) test.message = fmt::format("known failure ({}): {}", *result.known_failure, test.message);
  return test;
}

class Writer {
 public:
  explicit Writer(const Report& report) : report_(report) {}

  std::string document() {
    for (const run::Pairing& pairing : report_.matrix.pairings) add_run(pairing);
    std::vector<TestCase> problems;
    for (const std::string& problem : report_.list_problems)
      problems.push_back(
          {"list", fmt::format("problem-{}", problems.size() + 1), 0, "failure", "known-failures", problem});
    if (!problems.empty()) add_suite("known-failures", "", problems, 0);
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"objwire {}\" {}>\n{}</testsuites>\n",
        report_.command(), total_.attributes(report_.matrix.seconds()), suites_);
  }

 private:
  void add_run(const run::Pairing& pairing) {
    const RunResult& run = pairing.result;
    std::vector<TestCase> tests;
    for (const Breach& breach : breaches(run)) {
      for (const Occurrence& occurrence : breach.occurrences) {
        if (occurrence.is_first()) tests.push_back(test_case(run, *occurrence.result, report_.program));
      }
    }
    for (const CaseResult& result : run.cases) {
      if (first_finding(result) == nullptr) tests.push_back(test_case(run, result, report_.program));
    }
    const bool incomplete = report_.exit_status() == static_cast<int>(RunResult::Overall::incomplete);
    if (run.stopped || (incomplete && !run.missing().empty()))
      tests.push_back({"run", "complete", 0, "failure", "incomplete", "not shown: " + some_of(run.missing())});

    std::string properties;
    const auto property = [&](std::string_view name, std::string_view value) {
      properties += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", name, markup_text(value));
    };
    property("version", OBJWIRE_VERSION);
    property("fabric", fabric_name(run.options));
    if (run.options.device_memory) property("memory", memory_name(run));
    if (!run.watched) property("seed", std::to_string(run.options.seed));
    property("verdict", name(run.overall()));
    property("headline", conclusion(run).text());
    if (!run.options.filters.empty()) property("filters", some_of(run.options.filters));
    if (!run.options.excludes.empty()) property("excludes", some_of(run.options.excludes));
    property("transfers", transfers(run));
    property("features", all_of(run.features));
    property("forms", some_of(run.forms));
    property("untested_musts", some_of(run.untested_musts()));
    for (const std::string& note : notes(run)) property("note", note);
    add_suite(report_.is_matrix() ? pairing.client + " with " + pairing.server : report_.command(),
              "    <properties>\n" + properties + "    </properties>\n", tests, run.seconds);
  }

  void add_suite(const std::string& name, std::string body, const std::vector<TestCase>& tests, double seconds) {
    Counts counts;
    for (const TestCase& test : tests) {
      for (Counts* one : {&counts, &total_}) {
        ++one->tests;
        one->failures += test.element == "failure" ? 1 : 0;
        one->errors += test.element == "error" ? 1 : 0;
        one->skipped += test.element == "skipped" ? 1 : 0;
      }
      body += fmt::format(R"(    <testcase classname="{}.{}" name="{}" time="{:.3f}">)", markup_text(name), test.group,
                          markup_text(test.name), test.seconds);
      const bool fails = test.element == "failure";
      if (!test.element.empty()) {
        body += fmt::format(R"(<{0}{1} message="{2}">{3}</{0}>)", test.element,
                            test.type.empty() ? "" : " type=\"" + test.type + "\"", markup_text(test.message),
                            fails ? markup_text(test.detail) : "");
      }
      if (!fails && !test.detail.empty()) body += "<system-out>" + markup_text(test.detail) + "</system-out>";
      body += "</testcase>\n";
    }
    suites_ += fmt::format("  <testsuite name=\"{}\" {}>\n{}  </testsuite>\n", markup_text(name),
                           counts.attributes(seconds), body);
  }

  const Report& report_;
  Counts total_;
  std::string suites_;
};

}  // namespace

std::string to_junit(const Report& report) { return Writer(report).document(); }

}  // namespace objwire::report
