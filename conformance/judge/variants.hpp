// Where the specification permits several behaviours, the ones that a server was seen to choose.
#pragma once

#include <set>
#include <string>

#include "model/facts.hpp"

namespace objwire::judge {

std::set<std::string> variants_in(const Facts& facts);

}  // namespace objwire::judge
