// A token's address is opaque, so which of its caller's bytes a client offered has to be inferred.
#pragma once

#include "model/facts.hpp"

namespace objwire::judge {

/// The pieces of a call's buffer that one of its token PUTs can stand for, likeliest first.
std::vector<Content> possible_slices(const CallView& call, const View& put);

/// Gives the window of each token PUT that the server got from a client the contents that the NIC's digests confirm.
void infer_put_windows(trace::Trace& trace);

}  // namespace objwire::judge
