// A client behind an adapter: spec/adapter.md. Each call's time includes its command and its answer.
#include <fmt/core.h>

#include <algorithm>

#include "bench/line.hpp"
#include "callers/process_adapter.hpp"
#include "wire/text.hpp"

namespace objwire::bench {
namespace {

class AdaptedClient final : public Client {
 public:
  AdaptedClient(Site& site, const Purpose& purpose)
      : site_(site), path_(purpose.path), size_(purpose.memory), adapter_(site.lab) {
    if (purpose.streams > 1) need("concurrent");
    if (purpose.streams > 64) throw NotMeasured(Outcome::skipped, "an adapter need not run over 64 calls at once");
    adapter_.memory().reserve(0, size_);
    const auto& extensions = adapter_.description().extensions;
    settings_.endpoint = site.lab.endpoint->url();
    if (purpose.path == Path::http) {
      // Core has no RC, so this leaves a client nothing but HTTP. One with no extensions cannot be told.
      if (!extensions.empty()) settings_.transport = "rc";
      return;
    }
    settings_.forbid_fallback = adapter_.can("forbid_fallback") && !purpose.recovers;
    settings_.extensions = extensions;
    if (site.settings.transport == "rc" && std::ranges::count(extensions, "rc") == 0)
      throw NotMeasured(Outcome::skipped, "the client has no RC");
    if (!extensions.empty()) settings_.transport = site.settings.transport;
  }

  std::string name() const override { return wire::printable(adapter_.description().name, 80); }
  std::string checksum() const override { return has_crc() ? "crc32c" : "the client's default"; }
  std::string transport() const override {
    if (settings_.transport == "rc") return "RC";
    return settings_.transport == "dc" || std::ranges::count(settings_.extensions, "rc") == 0 ? "DC" : "";
  }
  std::span<char> memory() override { return {adapter_.memory().data(), size_}; }
  CpuMeter cpu() const override { return CpuMeter::of_group(adapter_.process_group()); }
  std::uint32_t label() const override { return adapter_.label(); }

  void register_buffer(std::span<char> buffer) override { change(&adapter::CommandT::register_buffer, buffer); }
  void deregister_buffer(std::span<char> buffer) override { change(&adapter::CommandT::deregister_buffer, buffer); }

  std::optional<Path> perform(unsigned, const Call& call) override {
    adapter::CommandT command;
    if (call.operation == Operation::put) {
      command.put = object_command<adapter::PutT>(call);
      if (has_crc()) command.put->checksum = "crc32c";
    } else {
      command.get = object_command<adapter::GetT>(call);
    }
    if (call.operation == Operation::range) {
      need("range");
      command.get->range = std::make_unique<adapter::RangeT>(adapter::RangeT{{}, call.offset, call.buffer.size()});
    }
    const adapter::AnswerT answer = complete(std::move(command), call.buffer.size());
    if (call.operation != Operation::put && answer.bytes) require_whole(call, *answer.bytes);
    if (answer.path == adapter::Path::mixed) throw NotMeasured(Outcome::declined, "the client used both paths");
    if (answer.path != adapter::Path::unknown) return answer.path == adapter::Path::rdma ? Path::rdma : Path::http;
    if (call.buffer.size() < adapter_.description().min_rdma_size) return Path::http;
    return settings_.forbid_fallback ? std::optional(Path::rdma) : std::nullopt;
  }

 private:
  bool has_crc() const { return std::ranges::count(adapter_.description().checksums, "crc32c") > 0; }

  void need(std::string_view capability) const {
    if (!adapter_.can(capability))
      throw NotMeasured(Outcome::skipped, fmt::format("the adapter lacks the capability {}", capability));
  }

  template <class Table>
  std::unique_ptr<Table> buffer_command(std::span<char> buffer) {
    auto table = std::make_unique<Table>();
    table->client = std::make_unique<adapter::ClientT>(settings_);
    table->buffer = std::make_unique<adapter::BufferT>();
    table->buffer->offset = buffer.data() - adapter_.memory().data();
    table->buffer->length = buffer.size();
    return table;
  }

  template <class Table>
  std::unique_ptr<Table> object_command(const Call& call) {
    auto table = buffer_command<Table>(call.buffer);
    table->bucket = site_.lab.bucket;
    table->key = call.key;
    return table;
  }

  void change(std::unique_ptr<adapter::RegistrationT> adapter::CommandT::* which, std::span<char> buffer) {
    need("registration");
    adapter::CommandT command;
    command.*which = buffer_command<adapter::RegistrationT>(buffer);
    complete(std::move(command), buffer.size());
  }

  adapter::AnswerT complete(adapter::CommandT command, std::uint64_t size) {
    adapter::AnswerT answer =
        adapter_.await(adapter_.send(std::move(command)), adapter_.patience() + site_.patience(size));
    if (*answer.outcome == adapter::Outcome::completed) return answer;
    const Outcome declined = path_ == Path::rdma ? Outcome::declined : Outcome::skipped;
    throw Refusal(*answer.outcome == adapter::Outcome::declined ? declined : Outcome::failed,
                  fmt::format("the client answered \"{}\" ({})", EnumNameOutcome(*answer.outcome),
                              wire::printable(answer.message)));
  }

  Site& site_;
  const Path path_;
  const std::uint64_t size_;
  run::ProcessAdapter adapter_;
  adapter::ClientT settings_;
};

}  // namespace

std::unique_ptr<Client> adapted_client(Site& site, const Purpose& purpose) {
  return std::make_unique<AdaptedClient>(site, purpose);
}

}  // namespace objwire::bench
