#include "run/saved/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::saved {
namespace {

constexpr std::size_t longest_id_in_name = 120;

// The mode "wx" refuses a file that exists.
void write_text(const std::filesystem::path& path, const char* mode, const std::string& text) {
  std::FILE* file = std::fopen(path.c_str(), mode);
  if (file == nullptr) io::fail("cannot write " + path.string());
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) != 0 || !written) io::fail("cannot write " + path.string());
}

RunFile::Case entry_for(const run::CaseResult& result, std::size_t vector) {
  RunFile::Case entry{result.id, vector, result.mandatory, result.seconds, result.server_trouble, result.trace_file};
  if (result.trace_file.empty() && !result.server_trouble) {
    entry.verdict = result.verdict;
    entry.message = result.message;
  }
  return entry;
}

}  // namespace

void make_empty_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  const bool empty = !error && std::filesystem::is_empty(folder, error);
  if (error) throw io::Error(fmt::format("cannot save traces in {}: {}", folder.string(), error.message()));
  if (!empty) throw io::Error(fmt::format("{} is not empty: give --save-traces a new folder", folder.string()));
}

Writer::Writer(std::filesystem::path folder) : folder_(std::move(folder)) {
  make_empty_folder(folder_);
  // Of two runs that find the folder empty, only one can make this file.
  write_text(folder_ / run_file_name, "wxe", "");
}

Writer::~Writer() {
  if (finished_) return;
  std::error_code ignored;
  for (const auto& entry : digests_) std::filesystem::remove(folder_ / entry.first, ignored);
  std::filesystem::remove(folder_ / run_file_name, ignored);
}

// A command may hold the user's own credentials, even if the run uses fresh ones.
void Writer::add_secrets(const run::Options& options) {
  for (const std::string& command :
       {options.launch, options.adapter, options.commands.get, options.commands.put, options.access.setup})
    secrets_.add_from_command(command);
  for (const char* name : {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
    if (const char* value = io::variable(name)) secrets_.add(value);
  }
}

void Writer::begin(const run::Lab& lab) {
  const std::lock_guard lock(mutex_);
  add_secrets(lab.options);
  for (const std::string& secret : lab.secrets()) {
    secrets_.add(secret);
    if (secret.size() >= shortest_secret) continue;
    throw io::Error(fmt::format(
        "--save-traces cannot hide a secret key or session token of fewer than {} characters: use a longer one",
        shortest_secret));
  }
}

std::string Writer::save(const run::Lab& lab, const run::Case& which, const run::CaseRecord& record) {
  std::unique_lock lock(mutex_);
  for (const std::string& secret : lab.secrets()) secrets_.add(secret);
  const Secrets secrets = secrets_;
  const std::string id = wire::replace_all(which.id.substr(0, longest_id_in_name), "/", "_");
  std::string name = fmt::format("{:04}-{}.json", ++attempts_, id);
  digests_[name] = "";
  lock.unlock();
  try {
    const std::string text = to_text(TraceFile{which.id, which.size, which.form, record}, secrets);
    write_text(folder_ / name, "wxe", text);
    const std::string digest = wire::hex(wire::digest("sha256", trace::Content(text)));
    lock.lock();
    digests_[name] = digest;
  } catch (const std::exception& error) {
    if (!lock) lock.lock();
    if (!failure_) failure_ = error.what();
  }
  return name;
}

void Writer::finish(const run::Matrix& matrix, const std::vector<vector::Vector>& vectors) {
  const std::lock_guard lock(mutex_);
  if (failure_) throw io::Error("the traces were not saved: " + *failure_);
  RunFile file;
  std::map<const vector::Vector*, std::size_t> numbers;
  const auto number_of = [&](const vector::Vector& vector) {
    const auto [entry, is_new] = numbers.emplace(&vector, file.vectors.size());
    if (is_new) file.vectors.push_back(vector);
    return entry->second;
  };
  std::map<std::string, std::string> unused = digests_;
  for (const run::Pairing& pairing : matrix.pairings) {
    add_secrets(pairing.result.options);
    file.pairings.push_back({pairing.client, pairing.server, pairing.result});
    for (const run::CaseResult& result : pairing.result.cases) {
      RunFile::Case& entry = file.pairings.back().cases.emplace_back(entry_for(result, number_of(*result.vector)));
      if (unused.erase(entry.file) > 0) entry.sha256 = digests_.at(entry.file);
    }
  }
  // A list of known failures may name a vector of the user's that did not run.
  const run::Options& options = matrix.pairings.front().result.options;
  for (const vector::Vector& vector : vectors) {
    if (!options.vector_folders.empty() && vector.role == options.role) number_of(vector);
  }
  write_text(folder_ / run_file_name, "we", to_text(file, secrets_));
  finished_ = true;
  for (const auto& entry : unused) std::filesystem::remove(folder_ / entry.first);
}

}  // namespace objwire::saved
