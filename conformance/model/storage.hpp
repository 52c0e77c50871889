// What a server stored, as plain reads show it.
#pragma once

#include <map>
#include <set>

#include "model/facts.hpp"

namespace objwire::judge {

class Model;

/// A key that holds what it should not, after a token request.
struct Damage {
  const View* read = nullptr;  // The plain request that showed it.
  Content expected;
  std::string seen;
};

struct Storage {
  std::map<const View*, Damage> damaged;     // By the token request that most plausibly did it.
  std::set<const View*> verified;            // The token requests after which the key was seen to be right.
  std::set<const View*> wrong_reads;         // The plain GETs that showed damage.
  std::optional<std::string> plain_problem;  // Damage that no token request can have done.
};

Storage audit_storage(const Model& model);

/// Whether the suite kept the server from reading the whole window.
bool read_was_short(const Facts& facts, const View& put);

}  // namespace objwire::judge
