// Generates the steps of one case.
#pragma once

#include "explore/chooser.hpp"
#include "vector/draft.hpp"

namespace objwire::explore {

using vector::Draft;

/// Lists of JSON objects, of which a Chooser picks one.
using Options = std::vector<std::string>;

/// The payload sizes that both roles try: the smallest, those around a page, and some that take several operations.
inline const Options payload_sizes{"0", "1", "7", "4095", "4096", "4097", "65536", "100000", "262145", "1048577"};
inline const Options object_keys{R"("k")", R"("a b+c=d&e/\u00fc%41")", R"("x?y#z")"};
inline const Options object_metadata{R"({"headers": {"content-type": "application/x-tensor"}})",
                                     R"({"headers": {"x-amz-meta-shape": "4x4", "cache-control": "no-store"}})"};
inline const Options checksum_kinds{R"({"checksum": "crc32"})", R"({"checksum": "crc32c"})", R"({"checksum": "md5"})",
                                    R"({"checksum": "crc64nvme"})", R"({"checksum": "sha256"})"};

Draft server_scenario(Chooser& chooser, vector::Form form);
/// For a client or a pair. `servers` names the legal variants of the suite's server.
Draft client_scenario(Chooser& chooser, vector::Role role, vector::Form form, const std::vector<std::string>& servers);

}  // namespace objwire::explore
