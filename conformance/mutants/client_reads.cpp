// Clients that break the rules of batches and queues.
#include <algorithm>

#include "mutants/client_tools.hpp"
#include "peers/client/queue.hpp"

namespace objwire::mutants {
namespace {

using peers::ClientQueue;

template <class Subclass>
void use_client_queue(ClientPolicy& p) {
  p.make_queue = [](Client& client, std::uint32_t slots) { return std::make_shared<Subclass>(client, slots); };
}

class MixesVersions : public Client {
 public:
  using Client::Client;

 protected:
  ReadVersions fetch_reads(Call& call, const std::vector<trace::ObjectName>& objects,
                           std::span<const trace::Read> reads) override {
    ReadVersions versions = Client::fetch_reads(call, objects, reads);
    for (auto& etag : versions) {
      if (etag) etag->clear();
    }
    return versions;
  }
};

class OverrunsRing : public ClientQueue {
 public:
  using ClientQueue::ClientQueue;

 protected:
  bool is_slot_free(std::uint64_t) const override { return true; }
};

class WritesSlotsForTickets : public ClientQueue {
 public:
  using ClientQueue::ClientQueue;

 protected:
  wire::Entry entry_for(const trace::Read& read, std::uint64_t ticket) const override {
    return {read, ticket % slots()};
  }
};

class TakesAnyCompletion : public ClientQueue {
 public:
  using ClientQueue::ClientQueue;

 protected:
  std::optional<wire::ReadStatus> status_of(std::uint64_t completion, std::uint64_t) const override {
    const std::uint64_t ticket_in_completion = completion / 256;
    return ClientQueue::status_of(completion, ticket_in_completion);
  }
};

class TakesUnknownStatus : public ClientQueue {
 public:
  using ClientQueue::ClientQueue;

 protected:
  std::optional<wire::ReadStatus> status_of(std::uint64_t completion, std::uint64_t ticket) const override {
    const auto status = ClientQueue::status_of(completion, ticket);
    return status > wire::ReadStatus::MAX ? wire::ReadStatus::ok : status;
  }
};

class FailsBeforeRevoking : public ClientQueue {
 public:
  using ClientQueue::ClientQueue;

 protected:
  void abort_reads() override {}
};

class LeavesRingOpen : public ClientQueue {
 public:
  using ClientQueue::ClientQueue;

 protected:
  void revoke_ring() override {}
};

void never_revoke(ClientPolicy& p) {
  p.on_release = [](const Call&, Offer& offer) { offer.revoke = false; };
}

constexpr Mutant client_reads_table[] = {
    {"ignores-statuses", "BAT-8", "batch.statuses", "Takes a BatchDone for the success of every read.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         edit_answer<control::BatchDoneT>(r,
                                          [](auto& done) { std::ranges::fill(done.statuses, wire::ReadStatus::ok); });
       };
     }},
    {"pads-statuses", "BAT-8", "batch.too-few-statuses", "Takes a status that is missing for `ok`.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         edit_answer<control::BatchDoneT>(r, [&](auto& done) {
           done.statuses.resize(wire::parse_message(q.body).body.AsReadBatch()->reads.size(), wire::ReadStatus::ok);
         });
       };
     }},
    {"misplaces-split-statuses", "BAT-8", "batch.split",
     "Gives the statuses of a later request to the first reads of the call.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (a.delivered.size() > wire::most_reads)
           std::rotate(a.delivered.begin(), a.delivered.begin() + wire::most_reads, a.delivered.end());
       };
     }},
    {"leaves-batch-window-open", "BAT-9", "batch.lost-answer", "Does not revoke after a batch that got no answer.",
     nullptr, never_revoke},
    {"returns-under-held-batch", "BAT-9", "batch.late-write", "Returns at its deadline, with a WRITE on its way.",
     nullptr, never_revoke},
    {"takes-error-for-release", "BAT-9", "batch.error-standing",
     "Takes any answer for the release of a standing window.", nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call&, Offer& offer) {
         offer.revoke = offer.revoke && !(offer.response && offer.window.standing);
       };
     }},
    {"mixes-batch-versions", "BAT-10", "batch.replaced-between-requests",
     "Does not tie the requests of a split call to one version.", nullptr, use_client<MixesVersions>},
    {"mixes-fallback-versions", "BAT-10", "batch.fallback-replaced",
     "Does not tie the GETs of a fallback to one version.", nullptr, use_client<MixesVersions>},
    {"retries-batch-for-ever", "HEL-9", "batch.always-spent", "Sends a new token after every rejection.", nullptr,
     remove_retry_limits},
    {"assumes-batches", "HEL-2", "batch.not-offered", "Sends a batch to a server that offers none.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         edit_answer<control::WelcomeT>(r, [](auto& welcome) { welcome.features = ServerPolicy().features; });
       };
     }},
    {"overruns-ring", "QUE-14", "queue.wrap-around", "Publishes without waiting for a free slot.", nullptr,
     use_client_queue<OverrunsRing>},
    {"writes-slots-for-tickets", "QUE-14", "queue.wrap-around", "Gives each entry its slot's number as its ticket.",
     nullptr, use_client_queue<WritesSlotsForTickets>},
    {"takes-any-completion", "QUE-15", "queue.stale-completions", "Does not look at a result's ticket.", nullptr,
     use_client_queue<TakesAnyCompletion>},
    {"takes-unknown-status", "QUE-15", "queue.odd-statuses", "Takes a status that it does not know for `ok`.", nullptr,
     use_client_queue<TakesUnknownStatus>},
    {"fails-read-before-revoking", "QUE-16", "queue.silence",
     "Fails a read at its deadline, and leaves the queue open.", nullptr, use_client_queue<FailsBeforeRevoking>},
    {"trusts-queue-closed", "QUE-16", "queue.late-write", "Takes QueueClosed for the release of the window.", nullptr,
     never_revoke},
    {"waits-on-dead-queue", "QUE-17", "queue.server-dies", "Keeps no deadline for a read.", nullptr, remove_deadlines},
    {"leaves-queue-window-open", "QUE-18", "queue.close-window", "Does not revoke the window of a closed queue.",
     nullptr, never_revoke},
    {"leaves-ring-open", "QUE-18", "queue.close-ring", "Does not revoke the ring of a closed queue.", nullptr,
     use_client_queue<LeavesRingOpen>},
    {"leaves-unopened-queue", "QUE-18", "queue.lost-answer", "Does not revoke after an OpenQueue that got no answer.",
     nullptr, never_revoke},
};

}  // namespace

const Table client_reads = client_reads_table;

}  // namespace objwire::mutants
