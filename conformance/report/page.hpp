// The parts of an HTML page. It needs no other file and no network, and only its filter needs scripts.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "run/result.hpp"

namespace objwire::report {

using Facts = std::vector<std::pair<std::string, std::string>>;

struct Banner {
  std::string command;
  std::string_view tone;  // A verdict's name, which gives the colour.
  std::string headline;
  std::string detail;
  Facts facts;
  std::string scope;  // What the verdict covers. It may be empty.
};

/// `body` is markup. Every other argument here is text.
std::string page(const Banner& banner, const std::string& body);
/// A list of labelled values, without the empty ones.
std::string fact_list(const Facts& facts);
std::string badge(std::string_view tone, std::string_view label);
std::string sequence_diagram(const std::vector<run::Moment>& timeline);

}  // namespace objwire::report
