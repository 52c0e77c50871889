// What batches and queues share: admission, the look-up of objects, and the plan for some reads.
#pragma once

#include "bindings/ow1/reads.hpp"
#include "peers/server/exchange.hpp"

namespace objwire::peers {

/// What one ReadBatch or OpenQueue has authorised.
struct Catalogue {
  struct Item {
    wire::S3Request name;
    unsigned status = 200;
    Object object;
  };

  Backend& backend;
  wire::Token token;
  std::vector<Item> items;
  bool is_queue = false;

  wire::States states() const;
};

/// Reads that are served together.
struct Round {
  std::vector<trace::Read> reads;
  std::vector<wire::ReadStatus> statuses;
  Transfer data;

  // Only a queue uses these.
  std::uint64_t first_ticket = 0;
  std::vector<bool> stale;  // Which entries did not hold their tickets.
  Transfer completions;
};

/// Admits the token of a ReadBatch or OpenQueue, and looks up its objects. Any failure is a Refusal.
Catalogue admit_reading(Exchange& exchange);
/// Gives each read its status, and plans the WRITEs of the serviceable ones.
void plan_round(Catalogue& catalogue, Round& round);
/// Adds a WRITE of `bytes` at `at` in the token's window, joined to the last one if they touch.
void add_write(Transfer& transfer, const wire::Token& token, std::uint64_t at, const trace::Content& bytes);

control::BodyUnion read_batch(Exchange& exchange, const control::ReadBatchT& batch);

}  // namespace objwire::peers
