// Measures what the emulated NIC can only infer about a card, so that the card's owner can send the result.
#pragma once

#include <string>

#include "lab/options.hpp"

namespace objwire::run {

/// JSON, with an entry for each device. Every transfer goes from a device to itself, and no packet to another host.
std::string measure_cards(const Options& options);

}  // namespace objwire::run
