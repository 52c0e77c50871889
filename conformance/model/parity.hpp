// A token request against its twin, the same request without the token: the server's own answer says what S3 demands.
#pragma once

#include "model/model.hpp"

namespace objwire::judge {

/// The twin, if both were answered and no write between the two can have made them differ. Otherwise null.
const View* comparable_twin(const Model& model, const View& request);
/// The same for a transfer whose token is valid, to a server that takes tokens, and that got no typed error.
const View* transfer_twin(const Model& model, const View& request);
/// "the server answered with ...; without the token it answers 200".
std::string contrast(const View& request);

bool was_turned_away(const View& request);
/// Whether the suite spoiled its window or its transfer.
bool is_spoiled(const View& request);
/// Whether the server rejected or failed a request that it could have served.
bool was_wrongly_refused(const Model& model, const View& request);
bool has_checksum(const View& request);

}  // namespace objwire::judge
