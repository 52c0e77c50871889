#include "callers/process_adapter.hpp"

#include <fmt/core.h>

#include "wire/text.hpp"

namespace objwire::run {
namespace {

constexpr int slack_ms = 5000;
constexpr std::uint32_t longest_timeout_ms = 600'000;
constexpr std::uint64_t largest_minimum = 64 << 20;

}  // namespace

ProcessAdapter::ProcessAdapter(Lab& lab)
    : Adapter(lab),
      process_(lab.options.adapter, lab.environment(label()), true),
      reader_([this](const std::stop_token& stop) {
        const io::Shield until_destroyed;
        while (!stop.stop_requested() && !broken()) read_answers();
      }) {
  adapter::CommandT command;
  command.hello = std::make_unique<adapter::HelloT>();
  command.hello->version = wire::adapter_version;
  command.hello->memory = memory().path();
  command.hello->memory_size = memory().size();
  command.hello->device_memory = lab.options.device_memory;
  adapter::AnswerT answer;
  try {
    // A dozen copies of an interpreter may be starting at once.
    answer = await(send(std::move(command)), lab.scaled(30'000));
  } catch (const ClientGone& error) {
    throw io::Error(fmt::format("the adapter did not answer hello: {}", error.what()));
  }
  if (*answer.outcome != adapter::Outcome::completed || !answer.description) {
    throw io::Error(
        fmt::format("the adapter answered hello with {}: it must answer \"completed\", with a description",
                    answer.description || *answer.outcome != adapter::Outcome::completed
                        ? fmt::format("\"{}\" ({})", EnumNameOutcome(*answer.outcome), wire::printable(answer.message))
                        : "no description"));
  }
  description_ = *answer.description;
  remark_ = wire::printable(answer.message);
  if (description_.version != wire::adapter_version) {
    throw io::Error(fmt::format("the adapter speaks version {} of the adapter protocol, and the suite version {}",
                                description_.version, wire::adapter_version));
  }
  if (description_.timeout_ms > longest_timeout_ms || description_.min_rdma_size > largest_minimum ||
      description_.min_part_size > largest_minimum) {
    throw io::Error("the adapter's timeout_ms is over ten minutes, or its min_rdma_size or min_part_size over 64 MiB");
  }
  if (description_.ranged_only && !can("range"))
    throw io::Error("the adapter declares ranged_only, and so has to declare the capability \"range\" too");
}

ProcessAdapter::~ProcessAdapter() {
  reader_.request_stop();
  process_.kill();
}

bool ProcessAdapter::broken() {
  const std::lock_guard lock(mutex_);
  return gone_ || breach_;
}

io::Milliseconds ProcessAdapter::patience() const {
  return io::Milliseconds(description_.timeout_ms) + lab_.scaled(lab_.options.slow ? 120'000 : slack_ms);
}

void ProcessAdapter::read_answers() {
  std::optional<std::string> gone;
  std::optional<std::string> breach;
  try {
    if (const auto line = process_.read_line(io::after(io::Milliseconds(200)))) return take(lab_.redacted(*line));
    io::poll_until(io::after(io::Milliseconds(1000)), [this] { return process_.ending().has_value(); });
    gone = "it " + process_.ending().value_or("closed its output") + log_tail();
  } catch (const io::TimedOut&) {
    return;
  } catch (const io::Error& error) {
    breach = fmt::format("the adapter broke its protocol: {}", error.what());
  }
  const std::lock_guard lock(mutex_);
  if (!gone_) gone_ = gone;
  breach_ = breach;
  changed_.notify_all();
}

void ProcessAdapter::take(const std::string& line) {
  if (wire::trim(line).empty()) return;
  const auto refuse = [&](std::string_view why) {
    throw io::Error(fmt::format("it wrote \"{}\", but {}. Its standard output is for answers alone",
                                wire::printable(line, 100), why));
  };
  adapter::AnswerT answer;
  try {
    answer = wire::parse_answer(line);
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
  const std::lock_guard lock(mutex_);
  const auto waiting = open_.find(answer.id);
  if (waiting == open_.end() || waiting->second) refuse("no command with that id awaits an answer");
  if (!answer.outcome || *answer.outcome > adapter::Outcome::MAX) refuse("it has no outcome");
  waiting->second = std::move(answer);
  changed_.notify_all();
}

std::uint32_t ProcessAdapter::send(adapter::CommandT command) {
  {
    const std::lock_guard lock(mutex_);
    command.id = ++last_id_;
    open_[command.id];
  }
  const std::string line = wire::to_line(command);
  try {
    const std::lock_guard lock(writing_);
    process_.write_line(line, io::after(lab_.scaled(slack_ms)));
  } catch (const io::Error&) {  // The wait for the answer says what became of it.
  }
  return command.id;
}

adapter::AnswerT ProcessAdapter::await(std::uint32_t id, io::Milliseconds limit) {
  std::unique_lock lock(mutex_);
  if (!io::wait_until(changed_, lock, io::after(limit), [&] { return open_.at(id) || gone_ || breach_; })) {
    gone_ = fmt::format(
        "it gave no answer within {:.1f} s (a call gets its deadline_ms or else the adapter's timeout_ms, plus a "
        "margin that --time-scale "
        "multiplies)",
        static_cast<double>(limit.count()) / 1000);
    hung_ = true;
    process_.kill();
    changed_.notify_all();
  }
  if (breach_) throw io::Error(*breach_);
  if (!open_.at(id)) throw ClientGone(*gone_);
  return std::move(*open_.extract(id).mapped());
}

}  // namespace objwire::run
