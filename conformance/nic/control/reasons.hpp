// The reasons in the NIC's log that its readers have to recognise. Any other reason is only for people to read.
#pragma once

#include <array>
#include <string_view>

namespace objwire::nic::reasons {

constexpr const char* not_ready = "the target queue pair is not ready to receive";

constexpr const char* other_queue_pair = "the target is connected to another queue pair";
constexpr const char* other_lid = "the two ends disagree on their LIDs";
constexpr const char* other_route_header = "the two ends disagree on the global route header";
constexpr const char* other_gid = "the two ends disagree on their GIDs";
constexpr const char* other_roce_version = "one end uses RoCE v1 and the other v2";
constexpr const char* other_psn = "wrong packet sequence number";
constexpr const char* other_partition = "the two ends disagree on the partition";
constexpr const char* other_mtu = "the two ends disagree on the path MTU";

/// Each of these means that the two queue pairs were set up with parameters that do not match.
constexpr std::array<std::string_view, 8> mismatches{other_queue_pair,   other_lid, other_route_header, other_gid,
                                                     other_roce_version, other_psn, other_partition,    other_mtu};

}  // namespace objwire::nic::reasons
