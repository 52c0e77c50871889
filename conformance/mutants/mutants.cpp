#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "mutants/tables.hpp"

namespace objwire::mutants {

std::span<const Mutant> all() {
  static const std::vector<Mutant> joined = [] {
    std::vector<Mutant> mutants;
    for (const Table table : {server_admission, server_access, server_replies, server_placement, server_failures,
                              client_requests, client_settings, client_results, client_memory, server_extensions,
                              client_extensions, server_reads, client_reads, client_checksums, paths, legal_peers}) {
      mutants.insert(mutants.end(), table.begin(), table.end());
    }
    return mutants;
  }();
  return joined;
}

const Mutant& find(std::string_view name) {
  const auto found = std::ranges::find(all(), name, &Mutant::name);
  if (found == all().end()) throw std::invalid_argument("there is no mutant called \"" + std::string(name) + "\"");
  return *found;
}

void erase_headers(trace::Headers& headers, std::string_view prefix) {
  std::erase_if(headers.fields, [&](const auto& field) { return trace::lower(field.first).starts_with(prefix); });
}

void upper_case_names(trace::Headers& headers) {
  for (auto& field : headers.fields) {
    for (char& c : field.first) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
}

}  // namespace objwire::mutants
