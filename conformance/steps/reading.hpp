// What the verbs of batches and queues have in common.
#pragma once

#include "steps/client_case.hpp"
#include "steps/reads.hpp"
#include "steps/server_case.hpp"

namespace objwire::run {

struct ReadingStep : RequestStep {
  unsigned undelivered = 0;  // How many of its reads cannot succeed.

  void add_needs(Needs& needs, DryRun& so_far) const override;

 protected:
  void declare_undelivered(Fields& fields);
  /// Names the outcomes of the adapter's call.
  void name_outcomes(ClientCase& runner, PendingRequest& pending, std::size_t index) const;
};

/// A batch or an open: it names objects, and offers a window for their bytes.
struct OfferStep : ReadingStep {
  std::vector<ObjectSpec> objects;
  vector::WindowSpec window;
  bool deadline = false;
  vector::TokenSpec token;
  vector::MessageSpec message;
  bool alone = false;

  /// `type` is the control message that it sends.
  explicit OfferStep(std::string type) : message{std::move(type)} {}

  void declare(Fields& fields) override;
  void add_needs(Needs& needs, DryRun& so_far) const override;
  std::string object_key(unsigned) const override { return objects.front().key; }

 protected:
  /// The size that the step gives, or else this one plus the step's slack.
  std::uint64_t window_size(std::uint64_t usual) const;

  // The runner as a client.
  TokenOptions token_options() const;
  OfferedWindow& offer_window(ServerCase& runner, std::uint64_t size, trace::Exchange& exchange,
                              SessionChannel::Minted& minted) const;
  /// Makes and signs the exchange's request, and records it. Returns its index.
  std::size_t record_request(ServerCase& runner, trace::Exchange exchange, const control::BodyUnion& body,
                             const SessionChannel::Minted& minted) const;
  static std::set<std::string> exchange_outcomes(ServerCase& runner, std::size_t index);

  // An adapter's call.
  trace::Call describe_call(ClientCase& runner, const PendingRequest& pending, trace::Call::Kind call_kind) const;
  /// Makes a buffer, poisons it, and notes it in the call.
  ClientCase::CallerBuffer& prepare_buffer(ClientCase& runner, std::uint64_t usual_size, trace::Call& record) const;
  /// Sets the fields that the adapter's read_batch and open_queue share.
  template <class Command>
  void fill_command(ClientCase& runner, const trace::Call& record, const Buffer& buffer, Command& command) const {
    command.client = runner.client();
    for (const auto& [bucket, key, version_id, if_match] : record.objects)
      command.objects.push_back(
          std::make_unique<adapter::ObjectT>(adapter::ObjectT{{}, bucket, key, version_id, if_match}));
    command.buffer = runner.span(buffer.data(), buffer.size());
    command.deadline_ms = runner.deadline_ms(deadline);
  }
};

/// Declares the field that names the `open` of a queue.
void declare_queue(Fields& fields, std::string& label);
/// Reads as an adapter takes them, for a buffer of this size.
std::vector<std::unique_ptr<adapter::ReadT>> read_list(const std::vector<trace::Read>& reads, std::uint64_t size);
/// Records what the buffer held when the call returned, and what the caller then put there.
void record_return(ClientCase& runner, std::size_t index, const Buffer& buffer, const trace::Content& at_return,
                   const trace::Content& refill);

}  // namespace objwire::run
