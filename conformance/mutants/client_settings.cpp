// Clients that lose one of the caller's settings on some of a call's requests, or some of its result.
#include "mutants/client_tools.hpp"
#include "wire/s3.hpp"

namespace objwire::mutants {
namespace {

using wire::Operation;

constexpr Mutant client_settings_table[] = {
    {"signs-token-for-us-east-1", "AUTH-1", "auth.other-region", "Signs token requests for a fixed region.", nullptr,
     [](ClientPolicy& p) {
       p.on_signing = [](const Call&, const Request& q, wire::Credentials& signer) {
         if (has_token(q)) signer.region = "us-east-1";
       };
     }},
    {"falls-back-to-us-east-1", "AUTH-7", "auth.other-region-fallback", "Signs its fallback for a fixed region.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_signing = [](const Call& call, const Request& q, wire::Credentials& signer) {
         if (is_fallback(call, q)) signer.region = "us-east-1";
       };
     }},
    {"ignores-ca-file", "SEC-2", "auth.private-authority", "Trusts only the system's authorities.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (adapter::ClientT* settings = settings_of(c)) settings->ca_file.clear();
       };
     }},
    {"lists-no-checksums", "SUM-7", "multipart.listed-checksums",
     "Completes an upload without the checksums of its parts.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (wire::classify(q).operation != Operation::complete_upload) return;
         auto parts = wire::parse_completion(q.body);
         for (wire::CompletedPart& part : parts) part.checksums.clear();
         q.body = wire::format_completion(parts);
       };
     }},
    {"drops-encryption", "OPS-4", "transfer.server-key", "Sends no encryption headers with a token.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (has_token(q)) erase_headers(q.headers, "x-amz-server-side-encryption");
       };
     }},
    {"drops-retention", "OPS-4", "transfer.retention", "Sends no retention headers with a token.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (has_token(q)) erase_headers(q.headers, "x-amz-object-lock-");
       };
     }},
    {"drops-key-from-later-ranges", "OPS-4", "range.split-customer-key",
     "Sends the caller's headers only with the first range.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (call.tokens_sent > 1) erase_headers(q.headers, wire::customer_key_prefix);
       };
     }},
    {"drops-key-from-parts", "OPS-4", "multipart.customer-key",
     "Sends the caller's headers only when it starts an upload.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (wire::classify(q).operation == Operation::upload_part) erase_headers(q.headers, wire::customer_key_prefix);
       };
     }},
    {"completes-without-condition", "OPS-4", "multipart.condition",
     "Leaves the caller's condition off the end of an upload.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (wire::classify(q).operation == Operation::complete_upload) erase_headers(q.headers, "if-");
       };
     }},
    {"reports-empty-etag", "REP-11", "transfer.reported-etag", "Gives no ETag for a transfer by RDMA.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (a.path == adapter::Path::rdma) a.etag.clear();
       };
     }},
    {"hides-refused-fallback", "PLC-7", "crossing.put", "Takes any answer to a fallback PUT for success.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request& q, Response& r) {
         if (is_fallback(call, q) && q.method == "PUT") r.status = 200;
       };
     }},
    {"keeps-window-of-later-part", "INV-2", "crossing.multipart-put",
     "Leaves the window of a failed part open, from the eleventh part on.", nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call& call, Offer& offer) {
         if (offer.in_doubt && !call.is_get && call.tokens_sent > 10) offer.revoke = false;
       };
     }},
};

}  // namespace

const Table client_settings = client_settings_table;

}  // namespace objwire::mutants
