#include "run/saved/reader.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <fstream>

#include "io/rehearsal.hpp"
#include "run/decide.hpp"
#include "steps/vector_file.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::saved {
namespace {

// A link, a pipe or a device in a folder from someone else could stand for anything.
std::string read_text(const std::filesystem::path& path) {
  const auto refusal = [&](const std::string& why) { return BadFile(path.string() + ": " + why); };
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, error);
  if (error) throw refusal(error.message());
  if (!std::filesystem::is_regular_file(status)) throw refusal("it is not a regular file");
  const std::uintmax_t size = std::filesystem::file_size(path);
  if (size > largest_file) throw refusal(fmt::format("it is larger than {} MiB", largest_file >> 20));
  if (size == 0) throw refusal("it is empty: the run that saves it has not ended, or was killed");
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), static_cast<std::streamsize>(size)))
    throw refusal("it cannot be read");
  return text;
}

// The judge relies on much that the runner guarantees and a file need not, such as a window for each ring.
run::CaseResult decide_with_care(const std::string& path, const run::Case& which, const run::CaseRecord& record,
                                 bool slow) {
  const std::uint64_t memory = slow ? 32ULL << 30 : 2ULL << 30;
  const std::chrono::seconds processor_time(slow ? 3600 : 300);
  auto problem = io::rehearse([&] { run::decide(which, record); }, memory, processor_time);
  try {
    if (!problem) return run::decide(which, record);
  } catch (const std::exception& error) {
    problem = error.what();
  }
  throw BadFile(fmt::format("{}: the judge cannot take this trace, which is probably damaged: {}", path, *problem));
}

bool is_named(const std::vector<std::string>& filters, const std::string& id) {
  return std::ranges::any_of(filters, [&](auto& glob) { return fnmatch(glob.c_str(), id.c_str(), 0) == 0; });
}

}  // namespace

Reader::Reader(std::filesystem::path folder, bool slow) : folder_(std::move(folder)), slow_(slow) {
  const std::filesystem::path path = folder_ / run_file_name;
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    throw BadFile(fmt::format("{} has no {}: name a folder that --save-traces wrote, or one mutant's folder in it",
                              folder_.string(), run_file_name));
  }
  file_ = parse_run(path.string(), read_text(path));
  for (vector::Vector& built_in : vector::load({})) {
    const auto same = [&](const vector::Vector& one) { return one.id == built_in.id && one.role == built_in.role; };
    if (std::ranges::none_of(file_.vectors, same)) file_.vectors.push_back(std::move(built_in));
  }
}

void Reader::add_case(const RunFile::Case& entry, run::Pairing& pairing, const Observer& observe) const {
  const vector::Vector* vector = &file_.vectors[entry.vector];
  run::CaseResult result{entry.id, vector, entry.mandatory, entry.verdict, entry.message};
  std::optional<trace::Trace> judged;
  if (!entry.file.empty()) {
    const std::string path = (folder_ / entry.file).string();
    const std::string text = read_text(path);
    TraceFile file = parse_trace(path, text, slow_);
    if (file.id != entry.id) throw BadFile(fmt::format("{}: it is not the trace of {}", path, entry.id));
    if (wire::hex(wire::digest("sha256", trace::Content(text))) != entry.sha256)
      pairing.result.notes.push_back(fmt::format("The trace {} has changed since it was saved.", entry.file));
    result = decide_with_care(path, {vector, entry.id, file.size, file.form, entry.mandatory}, file.record, slow_);
    judged = std::move(file.record.trace);
  }
  if (entry.server_trouble) run::add_server_trouble(result, *entry.server_trouble);
  if (judged) observe(pairing, result, *judged);
  run::redact(result, with_short_masks);
  result.seconds = entry.seconds;
  pairing.result.cases.push_back(std::move(result));
}

run::Matrix Reader::judge_again(const std::vector<std::string>& filters, const Observer& observe) const {
  run::Matrix matrix;
  bool matched = filters.empty();
  for (const RunFile::Pairing& saved : file_.pairings) {
    matrix.pairings.push_back({saved.client, saved.server, saved.run});
    run::Pairing& pairing = matrix.pairings.back();
    if (!filters.empty()) pairing.result.options.filters = filters;
    for (const RunFile::Case& entry : saved.cases) {
      const vector::Vector& vector = file_.vectors[entry.vector];
      const bool named = is_named(filters, entry.id) || is_named(filters, vector.id);
      // The preflight and the survey are in no group. As in a live run, no filter leaves them out.
      if (named || filters.empty() || vector.group() == vector.id) add_case(entry, pairing, observe);
      matched = matched || named;
    }
  }
  if (!matched) throw BadFile(folder_.string() + ": no saved case matches the filter: -v shows the ids");
  return matrix;
}

}  // namespace objwire::saved
