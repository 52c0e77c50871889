// Servers whose token path forgets access control, encryption, versions or locks.
#include "bindings/dialects.hpp"
#include "mutants/server_tools.hpp"

namespace objwire::mutants {
namespace {

void drop_from_token_requests(ServerPolicy& policy, std::string_view prefix) {
  policy.on_request = [prefix](Exchange& x) {
    if (has_token(x)) erase_headers(x.request.headers, prefix);
  };
}

constexpr Mutant server_access_table[] = {
    {"serves-public-token", "AUTH-4", "auth.public-bucket", "Acts on an anonymous token if the bucket is public.",
     [](ServerPolicy& p) {
       p.on_arrival = [](Exchange& x) {
         x.token_is_signed = x.token_is_signed || x.verification == wire::Verification::anonymous;
       };
     }},
    {"trusts-presigned-url", "AUTH-2", "auth.presigned-unsigned-token",
     "Acts on any token that comes with a presigned URL.",
     [](ServerPolicy& p) {
       p.on_arrival = [](Exchange& x) {
         x.token_is_signed = x.token_is_signed || x.s3.query.contains("X-Amz-Signature");
       };
     }},
    {"prefers-other-dialect", "AUTH-2", "auth.unsigned-other-dialect",
     "Takes the token from another dialect's header, signed or not.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         Request other = x.request;
         other.headers.erase(wire::token_header);
         const auto parsed = wire::token_of(wire::bindings_with_own_header().front()->read_request(other));
         if (parsed.token) x.parsed = parsed;
       };
     }},
    {"skips-access-control", "OPS-3", "auth.second-user", "Serves a token to any user whose signature is right.",
     [](ServerPolicy& p) { p.on_request = [](Exchange& x) { x.is_permitted = x.is_permitted || has_token(x); }; }},
    {"reads-newest-version", "PLC-1", "transfer.old-version", "Ignores versionId on a token GET.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (has_token(x)) x.s3.query.erase("versionId");
       };
     }},
    {"stores-plain-text", "OPS-3", "transfer.server-key", "Does not encrypt what it gets by RDMA.",
     [](ServerPolicy& p) { drop_from_token_requests(p, "x-amz-server-side-encryption"); }},
    {"needs-no-customer-key", "OPS-3", "transfer.customer-key-missing", "Serves a token GET without the object's key.",
     [](ServerPolicy& p) {
       const Shared<trace::Headers> key;
       p.on_request = [=](Exchange& x) {
         if (x.s3.is_put()) key.exchange(wire::customer_key_of(x.request.headers));
         if (!has_token(x)) return;
         for (const trace::Headers known = key.get(); const auto& [name, value] : known.fields)
           x.request.headers.set(name, value);
       };
     }},
    {"forgets-tags", "OPS-3", "transfer.tags", "Stores no tags with a token PUT.",
     [](ServerPolicy& p) { drop_from_token_requests(p, "x-amz-tagging"); }},
    {"forgets-retention", "OPS-3", "transfer.retention", "Does not lock what it gets by RDMA.",
     [](ServerPolicy& p) { drop_from_token_requests(p, "x-amz-object-lock-"); }},
};

}  // namespace

const Table server_access = server_access_table;

}  // namespace objwire::mutants
