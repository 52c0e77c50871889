// Servers that say the wrong thing: replies, declines, checksums and ETags.
#include "mutants/server_tools.hpp"
#include "wire/digest.hpp"

namespace objwire::mutants {
namespace {

void skip_checksum(ServerPolicy& p, const char* header) {
  p.on_plan = [=](Exchange& x, Transfer&) { x.request.headers.erase(header); };
}

constexpr Mutant server_replies_table[] = {
    {"omits-put-reply", "REP-1", "transfer.put", "Reads a PUT's window, and sends no reply header.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_put(x, r)) erase_headers(r.headers, "x-amz-rdma-");
       };
     }},
    {"omits-get-reply", "REP-1", "transfer.get", "Writes a GET's window, and sends no reply header.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) erase_headers(r.headers, "x-amz-rdma-");
       };
     }},
    {"replies-ok", "REP-1", "transfer.get", "Sends the reply `ok`.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         if (wire::has_success_reply(r)) r.headers.set(wire::reply_header, "ok");
       };
     }},
    {"replies-200-on-error", "REP-1", "errors.no-such-key", "Sends a success reply with an error status.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.token && r.status >= 400) r.headers.set(wire::reply_header, "200");
       };
     }},
    {"counts-the-window", "REP-2", "transfer.roomy-window", "Gives the window's size as the count.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) r.headers.set(wire::count_header, std::to_string(x.token->size()));
       };
     }},
    {"omits-count", "REP-2", "transfer.get", "Sends no count for a GET.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) r.headers.erase(wire::count_header);
       };
     }},
    {"counts-put-body", "REP-2", "transfer.put", "Gives a PUT's Content-Length as the count.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_put(x, r)) r.headers.set(wire::count_header, "0");
       };
     }},
    {"keeps-content-length", "REP-3", "transfer.get",
     "Gives the object's length as the Content-Length of a success reply.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) r.headers.set("Content-Length", std::to_string(x.payload.size()));
       };
     }},
    {"sends-body-too", "REP-3", "transfer.get", "Sends the payload in a chunked body as well.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (!served_get(x, r)) return;
         r.headers.set("Transfer-Encoding", "chunked");
         r.body = x.payload;
       };
     }},
    {"answers-range-with-200", "REP-4", "range.middle", "Answers a ranged GET with status 200.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) r.status = 200;
       };
     }},
    {"omits-content-range", "REP-4", "range.middle", "Sends a 206 with no Content-Range.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) r.headers.erase("content-range");
       };
     }},
    {"misstates-object-size", "REP-4", "range.first-byte", "Gives the range's end as the object's size.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         const auto range = wire::parse_content_range(r.headers.get("content-range").value_or(""));
         if (served_get(x, r) && range)
           r.headers.set("Content-Range", wire::format_content_range({range->span, range->span.end()}));
       };
     }},
    {"replies-204-on-range", "REP-5", "range.middle", "Sends reply 204 with status 206.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r) && r.status == 206) r.headers.set(wire::reply_header, "204");
       };
     }},
    {"repeats-error-status", "REP-10", "errors.no-such-key", "Repeats the status of an error in the reply header.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.token && r.status / 100 == 4) r.headers.set(wire::reply_header, std::to_string(r.status));
       };
     }},
    {"hides-s3-errors", "ERR-3", "errors.no-such-key", "Answers every rejected token request with a bare 500.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (has_token(x) && r.status / 100 == 4) r = {500};
       };
     }},
    {"declines-without-body", "DEC-1", "fallback.declined-get-body", "Declines a GET with status 200 and no body.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (!x.s3.is_get() || !r.ok() || wire::reply_of(r) != 501U) return;
         r.headers.erase("content-length");
         r.body = {};
       };
     }},
    {"cuts-in-band-body", "DEC-1", "fallback.small-window-body",
     "Cuts a payload in the HTTP body to the window's size.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (!x.s3.is_get() || !x.token || !r.ok() || wire::reply_of(r) != 501U) return;
         r.headers.erase("content-length");
         r.body = r.body.slice(0, x.token->size());
       };
     }},
    {"stores-when-declining", "DEC-2", "fallback.declined-put", "Stores the empty body of a PUT that it declines.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response&) {
         if (x.s3.is_put() && x.declined) commit(x, {});
       };
     }},
    {"ignores-put-tokens", "DEC-3", "transfer.put", "Takes a token PUT for an empty one.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.s3.is_put()) x.parsed = {};
       };
     }},
    {"ignores-unreadable-put-token", "DEC-3", "token.truncated",
     "Takes a PUT for an empty one when it cannot read the token.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.s3.is_put() && !x.parsed.token) x.parsed = {};
       };
     }},
    {"skips-crc32", "SUM-1", "checksum.crc32-wrong", "Verifies CRC32 only over HTTP.",
     [](ServerPolicy& p) { skip_checksum(p, "x-amz-checksum-crc32"); }},
    {"skips-crc32c", "SUM-1", "checksum.crc32c-wrong", "Verifies CRC32C only over HTTP.",
     [](ServerPolicy& p) { skip_checksum(p, "x-amz-checksum-crc32c"); }},
    {"skips-crc64nvme", "SUM-1", "checksum.crc64nvme-wrong", "Verifies CRC64NVME only over HTTP.",
     [](ServerPolicy& p) { skip_checksum(p, "x-amz-checksum-crc64nvme"); }},
    {"skips-sha1", "SUM-1", "checksum.sha1-wrong", "Verifies SHA-1 only over HTTP.",
     [](ServerPolicy& p) { skip_checksum(p, "x-amz-checksum-sha1"); }},
    {"skips-sha256", "SUM-1", "checksum.sha256-wrong", "Verifies SHA-256 only over HTTP.",
     [](ServerPolicy& p) { skip_checksum(p, "x-amz-checksum-sha256"); }},
    {"skips-md5", "SUM-1", "checksum.md5-wrong", "Verifies Content-MD5 only over HTTP.",
     [](ServerPolicy& p) { skip_checksum(p, "content-md5"); }},
    {"verifies-empty-body", "SUM-2", "checksum.crc32-right", "Checks a token PUT's checksum against the empty body.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer&) {
         for (const auto& [name, header] : wire::checksum_kinds) {
           if (x.request.headers.has(header)) x.request.headers.set(header, wire::checksum(name, {}));
         }
       };
     }},
    {"reports-empty-checksum", "SUM-2", "checksum.sha256-right", "Reports the checksum of the empty body.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         for (const auto& [name, header] : wire::checksum_kinds) {
           if (served_put(x, r) && r.headers.has(header)) r.headers.set(header, wire::checksum(name, {}));
         }
       };
     }},
    {"omits-etag", "SUM-3", "transfer.put", "Sends a success reply with no ETag.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         if (wire::has_success_reply(r)) r.headers.erase("etag");
       };
     }},
    {"gives-empty-etag", "SUM-3", "checksum.etags-agree", "Answers a token PUT with the ETag of the empty body.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_put(x, r)) r.headers.set("ETag", peers::make_object(x.request, {}).etag);
       };
     }},
};

}  // namespace

const Table server_replies = server_replies_table;

}  // namespace objwire::mutants
