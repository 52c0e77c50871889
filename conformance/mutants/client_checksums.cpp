// Clients that do not verify what they read, or not always.
#include "mutants/client_tools.hpp"

namespace objwire::mutants {
namespace {

bool is_composite(const Response& response) { return response.headers.get("x-amz-checksum-type") == "COMPOSITE"; }

constexpr Mutant client_checksums_table[] = {
    {"never-verifies", "SUM-8", "checksum.damaged", "Delivers an object without checking its stored checksum.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& command) {
         if (command.get) command.get->verify = false;
       };
     }},
    {"verifies-no-ranges", "SUM-8", "checksum.damaged-in-ranges", "Checks an object only if one request fetched it.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request&, Response& response) {
         if (call.tokens_sent > 1) erase_headers(response.headers, "x-amz-checksum-");
       };
     }},
    {"verifies-no-parts", "SUM-8", "checksum.damaged-parts", "Does not check a composite checksum.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& response) {
         if (is_composite(response)) erase_headers(response.headers, "x-amz-checksum-");
       };
     }},
    {"takes-composite-for-whole", "REP-8", "checksum.damaged-parts",
     "Compares a composite checksum with that of the whole object.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& response) {
         if (!is_composite(response)) return;
         for (auto& [name, value] : response.headers.fields) {
           if (name.starts_with("x-amz-checksum-")) value = value.substr(0, value.find('-'));
         }
       };
     }},
};

}  // namespace

const Table client_checksums = client_checksums_table;

}  // namespace objwire::mutants
