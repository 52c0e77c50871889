// Servers that take the wrong tokens and requests, or turn the right ones away.
#include <algorithm>

#include "mutants/server_tools.hpp"
#include "wire/text.hpp"

namespace objwire::mutants {
namespace {

using wire::Verification;

wire::ParsedToken scan_loosely(const std::string& text) {
  const auto fields = wire::split(text, ':');
  const auto gid = fields.size() >= 7 ? wire::from_hex(fields[6].substr(0, 32)) : std::nullopt;
  if (!gid) return {TokenKind::malformed};
  const auto number = [&](int at) { return std::strtoull(std::string(fields[at]).c_str(), nullptr, 16); };
  wire::QueuePairAddress target{static_cast<std::uint32_t>(number(4))};
  std::ranges::copy(*gid, target.gid.begin());
  const trace::Segment window{number(0), number(1) & UINT32_MAX, static_cast<std::uint32_t>(number(2))};
  return {TokenKind::text, wire::Token{.dc = target, .segments = {window}}};
}

void accept_signature(Exchange& x, Verification verdict) {
  if (!has_token(x) || x.verification != verdict) return;
  x.verification = Verification::valid;
  x.token_is_signed = x.body_hash_is_right = true;
}

void read_early(Exchange& x) {
  if (x.s3.is_put() && x.parsed.token)
    run_extra_transfer(x, Transfer::reading(*x.parsed.token, x.parsed.token->size()));
}

constexpr Mutant server_admission_table[] = {
    {"ignores-token-tail", "TOK-2", "token.trailing-junk",
     "Reads the first 81 characters of a token, and ignores the rest.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.kind == TokenKind::malformed) x.parsed = wire::parse_token(token_text(x).substr(0, 81));
       };
     }},
    {"scans-token-loosely", "TOK-2", "token.size-prefixed", "Reads each field as far as it is a number, at any width.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.kind == TokenKind::malformed) x.parsed = scan_loosely(token_text(x));
       };
     }},
    {"claims-unknown-scheme", "TOK-2", "token.unknown-scheme",
     "Sends a success reply for a GET whose token it cannot read.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.parsed.kind != TokenKind::unknown_scheme || !r.ok()) return;
         peers::add_success_reply(r, r.body.size());
         r.headers.erase("content-length");
         r.body = {};
       };
     }},
    {"refuses-long-token", "TOK-3", "token.long-form", "Takes the long form for a malformed token.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.kind == TokenKind::long_text) x.parsed = {TokenKind::malformed};
       };
     }},
    {"refuses-unknown-scheme", "TOK-4", "token.rc-dialect", "Answers another dialect's token with 400.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.kind == TokenKind::unknown_scheme) x.parsed = {TokenKind::malformed};
       };
     }},
    {"refuses-agent-header", "OPS-1", "transfer.agent-header", "Rejects a request with x-amz-rdma-agent.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (has_token(x) && x.request.headers.has("x-amz-rdma-agent")) refuse(400, "InvalidArgument");
       };
     }},
    {"refuses-operation-in-query", "OPS-1", "transfer.operation-in-query",
     "Takes x-id for a sub-resource, and rejects the token.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (has_token(x) && x.s3.query.contains("x-id")) refuse(400, "InvalidArgument");
       };
     }},
    {"refuses-reused-token", "OPS-1", "registration.token-reused",
     "Rejects a text token that the previous request also had.",
     [](ServerPolicy& p) {
       const Shared<std::string> last;
       p.on_request = [=](Exchange& x) {
         if (x.parsed.token && last.exchange(token_text(x)) == token_text(x)) refuse(400, "InvalidRDMAToken");
       };
     }},
    {"fails-past-1gib", "OPS-1", "registration.past-largest-window",
     "Answers 500, and does not decline, if a window is over 1 GiB.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer&) {
         if (x.token->size() > 1U << 30) refuse(500, "InternalError");
       };
     }},
    {"ignores-token-of-folder", "DEC-3", "transfer.key-ends-in-slash", "Ignores the token if the key ends in a slash.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.s3.key.ends_with('/')) x.parsed = {};
       };
     }},
    {"parses-token-of-head", "OPS-2", "transfer.head-with-bad-token", "Rejects a malformed token on any request.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (wire::token_of(x.request).kind == TokenKind::malformed) refuse(400, "InvalidRDMAToken");
       };
     }},
    {"parses-token-of-copy", "OPS-2", "transfer.copy-with-bad-token",
     "Rejects a malformed token on any PUT, even a copy.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.request.method == "PUT" && wire::token_of(x.request).kind == TokenKind::malformed)
           refuse(400, "InvalidRDMAToken");
       };
     }},
    {"fails-short-tail", "OPS-1", "transfer.short-tail", "Fails a GET that does not fill its window.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         if (t.write && t.bytes.size() < x.token->size()) refuse(500, "InternalError");
       };
     }},
    {"fails-unaligned-window", "OPS-1", "registration.unaligned",
     "Fails a window that does not start on a multiple of 8.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer&) {
         if (x.token->segments.front().address % 8 != 0) refuse(500, "InternalError");
       };
     }},
    {"writes-for-head", "OPS-2", "transfer.head-with-token", "Writes to the window of a HEAD.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.request.method == "HEAD" && r.ok()) clear_start(x);
       };
     }},
    {"refuses-stray-token", "OPS-2", "multipart.tokens-on-control",
     "Rejects a token on a request that is not a transfer.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (has_token(x) && !x.s3.is_transfer()) refuse(400, "InvalidRequest");
       };
     }},
    {"takes-copy-for-put", "OPS-2", "transfer.copy-with-token", "Reads the window of a CopyObject.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (!has_token(x) || x.s3.operation != wire::Operation::copy_object) return;
         x.s3.operation = wire::Operation::put_object;
         x.parsed = wire::token_of(x.request);
       };
     }},
    {"forgets-metadata", "OPS-3", "transfer.metadata-put", "Stores no metadata for a token PUT.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (has_token(x)) erase_headers(x.request.headers, "x-amz-meta-");
       };
     }},
    {"forgets-conditions", "OPS-3", "errors.if-match-fails", "Ignores If-Match and If-None-Match on a token request.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (has_token(x)) erase_headers(x.request.headers, "if-");
       };
     }},
    {"omits-metadata", "OPS-3", "transfer.metadata-get", "Leaves the metadata out of a GET's success reply.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) erase_headers(r.headers, "x-amz-meta-");
       };
     }},
    {"takes-unsigned-token", "AUTH-2", "auth.unsigned-token", "Acts on a token that the signature does not cover.",
     [](ServerPolicy& p) { p.on_arrival = [](Exchange& x) { x.token_is_signed = true; }; }},
    {"takes-wrong-signature", "AUTH-3", "auth.wrong-signature", "Does not check the signature of a token request.",
     [](ServerPolicy& p) { p.on_arrival = [](Exchange& x) { accept_signature(x, Verification::wrong); }; }},
    {"takes-old-signature", "AUTH-3", "auth.old-signature", "Does not check the date of a token request.",
     [](ServerPolicy& p) { p.on_arrival = [](Exchange& x) { accept_signature(x, Verification::expired); }; }},
    {"takes-unknown-key", "AUTH-3", "auth.unknown-key", "Acts on the token of a credential that it does not know.",
     [](ServerPolicy& p) { p.on_arrival = [](Exchange& x) { accept_signature(x, Verification::unknown_key); }; }},
    {"reads-before-authenticating", "AUTH-3", "auth.wrong-signature",
     "Starts a PUT's read before it has checked the signature.",
     [](ServerPolicy& p) {
       p.on_arrival = [](Exchange& x) {
         if (x.verification == Verification::wrong) read_early(x);
       };
     }},
    {"takes-anonymous-token", "AUTH-4", "auth.anonymous", "Acts on the token of an anonymous request.",
     [](ServerPolicy& p) { p.on_arrival = [](Exchange& x) { accept_signature(x, Verification::anonymous); }; }},
    {"refuses-empty-hash", "AUTH-5", "auth.empty-body-hash", "Compares the empty body's hash with the window.",
     [](ServerPolicy& p) {
       p.on_arrival = [](Exchange& x) {
         if (has_token(x) && x.request.headers.get(wire::payload_hash_header) == wire::empty_hash)
           x.body_hash_is_right = false;
       };
     }},
    {"exposes-staging", "SEC-1", "registration.server-memory", "Registers its own buffers for remote access.",
     [](ServerPolicy& p) { p.staging_access = io::RemoteAccess::both; }},
    {"reads-before-finding-bucket", "ORD-3", "errors.no-such-bucket-put",
     "Reads a PUT's window before it looks for the bucket or the upload.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (r.status == 404) read_early(x);
       };
     }},
    {"writes-before-conditions", "ORD-3", "errors.not-modified",
     "Starts to write before it has judged a GET's conditions.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.s3.is_get() && (r.status == 304 || r.status == 412)) clear_start(x);
       };
     }},
    {"clears-window-first", "ORD-3", "errors.no-such-key", "Clears the window of a GET whose key does not exist.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.s3.is_get() && r.status == 404) clear_start(x);
       };
     }},
    {"aims-at-http-peer", "PATH-1", "multipath.second-device",
     "Sends the transfer to the address that the HTTP request came from.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         if (t.dc_target) t.dc_target->gid = wire::parse_gid(x.peer_host).value_or(t.dc_target->gid);
       };
     }},
    {"fails-ipv6", "PATH-2", "multipath.ipv6", "Fails a token with an IPv6 GID.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange&, Transfer& t) {
         if (t.dc_target && !wire::is_ipv4(t.dc_target->gid)) refuse(500, "InternalError");
       };
     }},
};

}  // namespace

const Table server_admission = server_admission_table;

}  // namespace objwire::mutants
