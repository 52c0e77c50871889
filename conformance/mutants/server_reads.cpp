// Servers that break the rules of batches and queues, and odd ones that do not.
#include <algorithm>

#include "mutants/server_queues.hpp"
#include "mutants/server_tools.hpp"
#include "peers/server/reads.hpp"
#include "wire/text.hpp"

namespace objwire::mutants {
namespace {

using control::ErrorCode;
using peers::Catalogue;
using peers::Round;
using trace::Read;
using wire::ReadStatus;

wire::Token* token_of(Exchange& x) {
  return wire::reading_in(x.message.body) && x.parsed.token ? &*x.parsed.token : nullptr;
}

void edit_objects(ServerPolicy& p, void (*edit)(control::ObjectT&)) {
  p.on_request = [=](Exchange& x) {
    if (const auto reading = wire::reading_in(x.message.body)) {
      for (const auto& object : reading->objects) edit(*object);
    }
  };
}

void edit_reads(ServerPolicy& p, void (*edit)(const Catalogue&, Read&)) {
  p.on_reads = [=](Catalogue& c, Round& r) {
    for (Read& read : r.reads) edit(c, read);
  };
}

// Gives the reads that have one status another, before or after their WRITEs are planned.
void misreport(peers::Hook<Catalogue&, Round&>& hook, ReadStatus truth, ReadStatus report) {
  hook = [=](Catalogue&, Round& r) { std::ranges::replace(r.statuses, truth, report); };
}

// These break a batch and a queue alike.
void replay(ServerPolicy& p) {
  const auto next = std::make_shared<std::atomic<std::uint64_t>>(1000);
  p.on_request = [=](Exchange& x) {
    if (auto* token = token_of(x)) token->sequence = ++*next;
  };
}

void ignore_expiry(ServerPolicy& p) {
  p.on_request = [](Exchange& x) {
    if (auto* token = token_of(x)) token->expires_at_ms = 0;
  };
}

void ignore_condition(ServerPolicy& p) {
  edit_objects(p, [](control::ObjectT& object) { object.if_match.clear(); });
}

void join_bucket_and_key(ServerPolicy& p) {
  edit_objects(p, [](control::ObjectT& object) {
    const std::size_t slash = object.bucket.find('/');
    if (slash == std::string::npos) return;
    object.key.insert(0, object.bucket.substr(slash + 1) + "/");
    object.bucket.resize(slash);
  });
}

void truncate_offsets(ServerPolicy& p) {
  edit_reads(p, [](const Catalogue&, Read& read) { read.offset &= UINT32_MAX; });
}

void wrap_destinations(ServerPolicy& p) {
  p.on_checked = [](Catalogue& c, Round& r) {
    for (std::size_t index = 0; index < r.reads.size(); ++index) {
      const Read& read = r.reads[index];
      if (read.at + read.length < read.at && read.at + read.length <= c.token.size() && read.object < c.items.size())
        r.statuses[index] = ReadStatus::ok;
    }
  };
}

void read_first_object(ServerPolicy& p) {
  edit_reads(p, [](const Catalogue&, Read& read) { read.object = 0; });
}

void fill_gaps(ServerPolicy& p) {
  p.on_round = [](Catalogue& c, Round& r) {
    if (r.reads.size() > 1 && r.reads[0].at + r.reads[0].length < r.reads[1].at)
      peers::add_write(r.data, c.token, r.reads[0].at + r.reads[0].length, Content(std::string(1, '\0')));
  };
}

void clear_failed_reads(ServerPolicy& p) {
  p.on_round = [](Catalogue& c, Round& r) {
    for (std::size_t index = 0; index < r.reads.size(); ++index) {
      if (r.statuses[index] == ReadStatus::out_of_range)
        peers::add_write(r.data, c.token, r.reads[index].at, Content(std::string(r.reads[index].length, '\0')));
    }
  };
}

void answer_with(ServerPolicy& p, ErrorCode truth, ErrorCode report) {
  p.on_response = [=](Exchange& x, Response& r) {
    const control::BodyUnion answer = wire::answer_of(r).body;
    if (token_of(x) != nullptr && answer.AsError() != nullptr && answer.AsError()->code == truth)
      r = wire::control_error(report);
  };
}

constexpr Mutant server_reads_table[] = {
    {"replays-batch", "BAT-1", "batch.replay", "Keeps no replay window for batches.", replay},
    {"takes-expired-batch", "BAT-1", "batch.expired", "Uses a batch's token that has expired.", ignore_expiry},
    {"takes-put-token-for-batch", "BAT-1", "batch.wrong-direction", "Writes under a token that was given for reading.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (auto* token = token_of(x)) token->direction = wire::Direction::get;
       };
     }},
    {"takes-foreign-token", "BAT-1", "batch.token-of-other-session",
     "Does not compare the token's session with the message's.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (auto* token = token_of(x)) token->session = wire::reading_in(x.message.body)->session;
       };
     }},
    {"hides-spent-batch", "BAT-2", "batch.replay", "Answers a replayed batch with `other`.",
     [](ServerPolicy& p) { answer_with(p, ErrorCode::spent, ErrorCode::other); }},
    {"fails-batch-for-one-read", "BAT-2", "batch.statuses", "Rejects a whole batch that has one bad read.",
     [](ServerPolicy& p) {
       p.on_checked = [](Catalogue& c, Round& r) {
         if (!c.is_queue && std::ranges::count(r.statuses, ReadStatus::invalid) > 0)
           throw Refusal{wire::control_error(ErrorCode::malformed)};
       };
     }},
    {"drops-last-status", "BAT-2", "batch.read", "Gives one status too few.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::BatchDoneT>(r, [](auto& done) { done.statuses.pop_back(); });
       };
     }},
    {"batch-ignores-condition", "BAT-3", "batch.objects", "Ignores an object's `if_match`.", ignore_condition},
    {"ignores-version-id", "BAT-3", "batch.missing-version", "Serves the newest version, whichever is named.",
     [](ServerPolicy& p) { edit_objects(p, [](control::ObjectT& object) { object.version_id.clear(); }); }},
    {"batch-joins-bucket-and-key", "BAT-3", "batch.path-in-bucket",
     "Makes a path of the bucket and the key, and splits it again.", join_bucket_and_key},
    {"unquotes-etags", "BAT-4", "batch.read", "Gives each ETag without its quotes.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::BatchDoneT>(r, [](auto& done) {
           for (auto& state : done.objects) state->etag = wire::bare_etag(state->etag);
         });
       };
     }},
    {"decodes-keys", "BAT-4", "batch.keys", "Takes a key for percent-encoded.",
     [](ServerPolicy& p) {
       edit_objects(p, [](control::ObjectT& object) { object.key = wire::percent_decode(object.key); });
     }},
    {"calls-short-read-invalid", "BAT-4", "batch.statuses", "Has one status for every bad read.",
     [](ServerPolicy& p) { misreport(p.on_checked, ReadStatus::out_of_range, ReadStatus::invalid); }},
    {"batch-truncates-offsets", "BAT-4", "batch.wrapping", "Keeps 32 bits of an offset.", truncate_offsets},
    {"calls-good-read-changed", "BAT-4", "batch.read", "Answers `changed` for an object that nothing has replaced.",
     [](ServerPolicy& p) { misreport(p.on_checked, ReadStatus::ok, ReadStatus::changed); }},
    {"batch-reads-first-object", "BAT-5", "batch.many-objects", "Takes every read from the first object.",
     read_first_object},
    {"skips-last-write", "BAT-5", "batch.gaps", "Leaves out a batch's last WRITE.",
     [](ServerPolicy& p) {
       p.on_round = [](Catalogue&, Round& r) {
         if (!r.data.pieces.empty()) r.data.pieces.pop_back();
       };
     }},
    {"batch-fills-gaps", "BAT-6", "batch.gaps", "Writes between two destinations.", fill_gaps},
    {"batch-clears-failed-reads", "BAT-6", "batch.statuses", "Zeroes the destination of a read that is out of range.",
     clear_failed_reads},
    {"batch-wraps-destinations", "BAT-6", "batch.wrapping", "Checks `at + length` with a sum that wraps.",
     wrap_destinations},
    {"answers-batch-early", "BAT-7", "batch.held", "Sends BatchDone once it has posted the WRITEs.",
     [](ServerPolicy& p) {
       p.run_transfer = [](Exchange& x, Transfer& t) {
         if (x.message.body.AsReadBatch() == nullptr) return peers::run_to_completion(x, t);
         run_without_last_wait(x, t);
       };
     }},
    {"ignores-failed-batch-write", "BAT-7", "batch.write-fails", "Sends BatchDone after a WRITE has failed.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (token_of(x) != nullptr) t.end = Transfer::End::done;
       };
     }},

    {"takes-expired-queue", "QUE-1", "queue.refused", "Opens a queue whose token has expired.", ignore_expiry},
    {"reopens-queue", "QUE-1", "queue.overtaken-by-close",
     "Opens a queue whose number a CloseQueue has marked as used.", replay},
    {"extends-lifetime", "QUE-2", "queue.read", "Gives a longer lifetime than was asked for.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         edit_answer<control::QueueOpenedT>(r, [](auto& opened) { ++opened.lifetime_ms; });
       };
     }},
    {"has-no-queue-limit", "QUE-2", "queue.max-queues", "Opens more queues than its Welcome allows.",
     [](ServerPolicy& p) {
       const std::uint32_t announced = std::exchange(p.max_queues, UINT32_MAX);
       p.on_response = [=](Exchange&, Response& r) {
         edit_answer<control::WelcomeT>(r, [&](auto& welcome) { welcome.limits->max_queues = announced; });
       };
     }},
    {"refuses-idle-close", "QUE-2", "queue.close-unknown", "Answers every CloseQueue with an Error.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.message.body.AsCloseQueue() != nullptr) r = wire::control_error(ErrorCode::other);
       };
     }},
    {"queue-ignores-condition", "QUE-3", "queue.objects", "Ignores an object's `if_match`.", ignore_condition},
    {"reads-entries-with-tail", "QUE-4", "queue.wrap-around", "Fetches the tail and the entries with one READ.",
     use_server_queue<ReadsEntriesWithTail>},
    {"runs-ahead-of-tail", "QUE-4", "queue.unpublished", "Serves any entry that holds its ticket.",
     use_server_queue<RunsAheadOfTail>},
    {"queue-reads-first-object", "QUE-5", "queue.many-objects", "Takes every read from the first object.",
     read_first_object},
    {"follows-replacement", "QUE-5", "queue.replaced", "Serves the newest version, not the one that it opened.",
     [](ServerPolicy& p) {
       p.on_reads = [](Catalogue& c, Round&) {
         for (auto& item : c.items) {
           if (item.status == 200) item.object = c.backend.store.list(item.name.bucket)[item.name.key];
         }
       };
     }},
    {"completes-before-data", "QUE-5", "queue.held", "Posts the completions, and then the data.",
     use_server_queue<CompletesFirst>},
    {"skips-flush", "QUE-6", "queue.read", "Posts the results as soon as the WRITEs have completed.",
     use_server_queue<SkipsFlush>},
    {"flushes-too-early", "QUE-6", "queue.read", "Posts its flushing READ before the WRITEs.",
     use_server_queue<FlushesFirst>},
    {"queue-fills-gaps", "QUE-7", "queue.gaps", "Writes between two destinations.", fill_gaps},
    {"queue-clears-failed-reads", "QUE-7", "queue.statuses", "Zeroes the destination of a read that is out of range.",
     clear_failed_reads},
    {"queue-wraps-destinations", "QUE-7", "queue.wrapping", "Checks `at + length` with a sum that wraps.",
     wrap_destinations},
    {"completes-twice", "QUE-7", "queue.read", "Writes each result twice.",
     [](ServerPolicy& p) {
       p.on_round = [](Catalogue&, Round& r) {
         const std::vector<peers::Piece> once = r.completions.pieces;
         r.completions.pieces.insert(r.completions.pieces.end(), once.begin(), once.end());
       };
     }},
    {"ignores-tickets", "QUE-8", "queue.wrong-tickets", "Serves an entry that does not hold its ticket.",
     [](ServerPolicy& p) { p.on_reads = [](Catalogue&, Round& r) { r.stale.assign(r.reads.size(), false); }; }},
    {"queue-truncates-offsets", "QUE-8", "queue.wrapping", "Keeps 32 bits of an offset.", truncate_offsets},
    {"refuses-full-ring", "QUE-8", "queue.full-ring", "Takes a tail that is a whole ring ahead for an invalid one.",
     use_server_queue<RefusesFullRing>},
    {"never-wakes", "QUE-8", "queue.after-pause", "Serves nothing once the queue has been idle.",
     use_server_queue<NeverWakes>},
    {"trusts-tail", "QUE-9", "queue.tail-too-far", "Serves a whole ring for an invalid tail.",
     use_server_queue<TrustsTail>},
    {"forgives-tail", "QUE-9", "queue.tail-falls", "Goes on once a good tail follows a bad one.",
     use_server_queue<ForgivesTail>},
    {"serves-after-close", "QUE-10", "queue.close", "Answers CloseQueue, and goes on.",
     use_server_queue<ServesAfterClose>},
    {"never-expires", "QUE-11", "queue.expiry", "Serves a queue after its lifetime.", use_server_queue<NeverExpires>},
    {"never-writes-end", "QUE-12", "queue.tail-too-far", "Ends a queue without a word.",
     use_server_queue<NeverWritesEnd>},
    {"never-rests", "QUE-13", "queue.idle", "Polls an idle queue every millisecond.", use_server_queue<NeverRests>},
    {"fences-open-queue", "FEN-1", "queue.fence", "Treats a queue's token as quiescent once it has answered.",
     use_server_queue<SettlesAtOnce>},

    {"scatters-reads", "", "",
     "Moves each read in pieces of its own, from the last to the first, and completes them so.",
     [](ServerPolicy& p) {
       use_server_queue<FlushesByEntry>(p);
       p.on_round = [](Catalogue&, Round& r) {
         r.data.cut(std::max<std::uint64_t>(r.data.bytes.size() / 100, 37));
         r.completions.cut(wire::RingLayout::word);
         std::ranges::reverse(r.data.pieces);
         std::ranges::reverse(r.completions.pieces);
       };
     }},
    {"keeps-one-version", "", "",
     "Answers `changed` after a replacement, serves a queue before it answers, and writes End when it is closed.",
     [](ServerPolicy& p) {
       use_server_queue<EndsOnClose>(p);
       p.on_checked = [](Catalogue& c, Round& r) {
         for (std::size_t index = 0; index < r.reads.size(); ++index) {
           if (r.statuses[index] != ReadStatus::ok) continue;
           const auto& item = c.items[r.reads[index].object];
           try {
             if (c.backend.store.find(item.name).version == item.object.version) continue;
           } catch (const Refusal&) {  // It has been deleted.
           }
           r.statuses[index] = ReadStatus::changed;
         }
       };
       p.on_response = [](Exchange& x, Response&) {
         if (x.message.body.AsOpenQueue() != nullptr) io::pause_for(io::Milliseconds(20));
       };
     }},
    {"no-small-reads-server", "", "", "Offers neither batches nor queues.",
     [](ServerPolicy& p) { p.features = {"hello", "token", "rc", "fence"}; }},
};

}  // namespace

const Table server_reads = server_reads_table;

}  // namespace objwire::mutants
