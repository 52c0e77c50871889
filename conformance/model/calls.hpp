// What each get or put should have done for its caller, and what it did.
#pragma once

#include <map>

#include "model/facts.hpp"

namespace objwire::judge {

class Model;

/// The data of a call that completed, where the trace shows what it should be.
struct Payload {
  std::optional<std::string> wrong;     // How it is wrong.
  std::optional<std::uint64_t> length;  // It is set only for a GET whose data is right.
};

std::map<const CallView*, Payload> compare_payloads(const Model& model);

/// The transfers whose bytes a completed call delivered: those whose bytes it did not request again.
std::vector<const View*> relied_on(const CallView& call);
/// Whether the request moved its payload in an HTTP body.
bool is_in_band(const View& request);
/// Whether the client made sure by other means that a PUT with no reply was stored: spec/replies.md.
bool is_confirmed(const Model& model, const CallView& call, const View& put);

/// Whether the call is a get or put that has ended, and that a correct client could have been expected to complete.
bool is_feasible(const Model& model, const CallView& view);
/// Of a feasible call's request: whether it got all that it asked for.
bool went_well(const Model& model, const CallView& view, const View& request);
/// Whether the request had a token, and the server would not use it.
bool was_declined(const View& request);
/// Whether another call that ran at the same time was cut off, or met a fault.
bool had_troubled_neighbour(const Model& model, const CallView& view);

/// What the caller gave that this request lacks.
std::optional<std::string> omission(const CallView& view, const View& request);
/// The server's side of a request that the client sent with a token. A duplicated request has two.
std::vector<const View*> as_served(const Facts& facts, const View& asked);

}  // namespace objwire::judge
