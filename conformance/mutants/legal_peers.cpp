// Peers that are odd, and break no MUST.
#include <algorithm>
#include <semaphore>

#include "mutants/client_tools.hpp"
#include "mutants/server_tools.hpp"

namespace objwire::mutants {
namespace {

constexpr io::Milliseconds short_pause{40};

void decline_all(ServerPolicy& p) {
  p.on_request = [](Exchange& x) { x.declined = x.s3.is_transfer() && has_token(x); };
}

bool is_core_decline(const Response& r) { return wire::reply_of(r) == 501U && !wire::typed_error_of(r); }

void replace_answer(Response& r, Response other) {
  if (const auto instance = r.headers.get(wire::instance_header)) other.headers.set(wire::instance_header, *instance);
  r = std::move(other);
}

constexpr Mutant legal_peers_table[] = {
    {"relies-on-queue-pair-timeout", "", "", "Has no deadline of its own for a completion.",
     [](ServerPolicy& p) { p.completion_timeout = std::chrono::hours(1); }},
    {"declines-in-band", "", "", "Declines every token request in the preferred way.",
     [](ServerPolicy& p) { decline_all(p); }},
    {"declines-error-and-reply", "", "", "Declines every GET with an error status and reply 501.",
     [](ServerPolicy& p) {
       decline_all(p);
       p.on_response = [=](Exchange& x, Response& r) {
         if (x.declined && x.s3.is_get() && r.ok()) replace_answer(r, peers::decline());
       };
     }},
    {"declines-status-only", "", "", "Declines every token request with status 501 alone.",
     [](ServerPolicy& p) {
       decline_all(p);
       p.on_response = [=](Exchange&, Response& r) {
         if (is_core_decline(r)) replace_answer(r, wire::error_response(501, "NotImplemented"));
       };
     }},
    {"declines-reply-only", "", "", "Declines every PUT with status 200 and reply 501.",
     [](ServerPolicy& p) {
       decline_all(p);
       p.on_response = [=](Exchange& x, Response& r) {
         if (is_core_decline(r) && x.s3.is_put())
           replace_answer(r, {200, {{{std::string(wire::reply_header), "501"}}}});
       };
     }},
    {"ignores-get-tokens", "", "", "Ignores the token of a GET, and declines PUTs.",
     [](ServerPolicy& p) {
       decline_all(p);
       p.on_response = [=](Exchange& x, Response& r) {
         if (is_core_decline(r) && x.s3.is_get()) r.headers.erase(wire::reply_header);
       };
     }},
    {"reply-200-on-range", "", "", "Sends reply 200 with status 206.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         if (wire::has_success_reply(r)) r.headers.set(wire::reply_header, "200");
       };
     }},
    {"reply-204", "", "", "Sends reply 204 with status 200.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         if (wire::reply_of(r) == 200U) r.headers.set(wire::reply_header, "204");
       };
     }},
    {"no-count-on-put", "", "", "Sends no count for a PUT.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.s3.is_put()) r.headers.erase(wire::count_header);
       };
     }},
    {"no-reply-on-empty", "", "", "Sends no reply or count for an empty object.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (!served_get(x, r) || !x.payload.empty()) return;
         r.headers.erase(wire::reply_header);
         r.headers.erase(wire::count_header);
       };
     }},
    {"writes-backwards", "", "", "Moves each payload in pieces, from the last to the first.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         t.cut(std::max<std::uint64_t>(x.token->size() / 7, 1));
         std::ranges::reverse(t.pieces);
       };
     }},
    {"writes-tiny-pieces", "", "", "Moves a payload in about 200 pieces, of as little as 3 bytes.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         t.cut(std::max<std::uint64_t>((t.write ? t.bytes.size() : x.token->size()) / 200, 3));
       };
     }},
    {"writes-twice", "", "", "Posts every WRITE twice.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange&, Transfer& t) {
         const std::vector<peers::Piece> once = t.pieces;
         if (t.write) t.pieces.insert(t.pieces.end(), once.begin(), once.end());
       };
     }},
    {"slow-server", "", "", "Pauses before and after each transfer.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange&, Transfer&) { io::pause_for(short_pause); };
       p.on_moved = [](Exchange&, Transfer&) { io::pause_for(short_pause); };
     }},
    {"upper-case-headers", "", "", "Sends its header names in upper case.",
     [](ServerPolicy& p) { p.on_response = [](Exchange&, Response& r) { upper_case_names(r.headers); }; }},
    {"extra-headers", "", "", "Sends headers that no client knows.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange&, Response& r) {
         r.headers.add("x-amz-rdma-reply-detail", "501");
         r.headers.add("x-amz-rdma-bytes", "7");
         r.headers.add("X-Padding", std::string(2000, 'x'));
       };
     }},
    {"short-206", "", "", "Sends as much of a range as fits a small window.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         auto range = wire::parse_content_range(r.headers.get("content-range").value_or(""));
         if (!range || !send_what_fits(x, r)) return;
         range->span.length = x.token->size();
         r.headers.set("Content-Range", wire::format_content_range(*range));
       };
     }},
    {"fails-small-window", "", "", "Rejects a GET whose window is too small.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (is_too_small(x, r))
           replace_answer(r, wire::error_response(400, "InvalidRequest", "The window is too small."));
       };
     }},
    {"busy-when-full", "", "", "Answers 503 while four other transfers run.",
     [](ServerPolicy& p) { limit_transfers(p, 4, 503, "SlowDown"); }},
    {"four-buffers", "", "", "Has four buffers, and makes other transfers wait for one.",
     [](ServerPolicy& p) {
       const auto buffers = std::make_shared<std::counting_semaphore<>>(4);
       p.on_plan = [=](Exchange&, Transfer&) {
         if (!buffers->try_acquire_for(std::chrono::minutes(2))) refuse(503, "SlowDown");
       };
       p.on_moved = [=](Exchange&, Transfer&) { buffers->release(); };
     }},
    {"basic-s3-server", "", "", "Ignores partNumber, conditions and checksums, with or without a token.",
     [](ServerPolicy& p) {
       p.features.clear();
       p.on_request = [](Exchange& x) {
         if (x.s3.is_get()) x.s3.query.erase("partNumber");
         for (const char* prefix : {"if-", "x-amz-checksum-", "content-md5"}) erase_headers(x.request.headers, prefix);
       };
     }},
    {"pads-token-fields", "", "", "Reads a token whose size lacks its leading zeros as the client meant it.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         constexpr std::size_t size_field = 17;
         std::string text = token_text(x);
         const std::size_t end = text.find(':', size_field);
         if (x.parsed.kind != TokenKind::malformed || end == std::string::npos || end == size_field ||
             end >= size_field + 8)
           return;
         text.insert(size_field, size_field + 8 - end, '0');
         x.parsed = wire::token_of({.headers = {{{std::string(wire::token_header), text}}}});
       };
     }},
    {"core-only-server", "", "", "Has no extensions.", [](ServerPolicy& p) { p.features.clear(); }},
    {"small-mtu", "", "", "Offers RC alone, with the smallest MTU and read depth.",
     [](ServerPolicy& p) {
       p.transports = {"rc"};
       p.on_request = [](Exchange& x) {
         auto* connect = x.message.body.AsConnect();
         if (connect == nullptr) return;
         connect->mtu = 256;
         connect->read_depth = 1;
       };
     }},
    {"hello-only-server", "", "", "Opens sessions, and offers no other feature.",
     [](ServerPolicy& p) { p.features = {"hello"}; }},
    {"minimal-client", "", "", "Declares no capability, knows only hello, get and put, and has no fallback.", nullptr,
     [](ClientPolicy& p) {
       p.falls_back = false;
       p.on_command = [=](CommandT& c) {
         c.register_buffer.reset();
         c.deregister_buffer.reset();
         c.cancel.reset();
         c.credentials.reset();
         c.close.reset();
       };
       p.on_answer = [=](const CommandT&, AnswerT& a) {
         a.bytes.reset();
         a.path = adapter::Path::unknown;
         a.status = 0;
         if (!a.description) return;
         a.description->capabilities.clear();
         a.description->checksums.clear();
         a.description->extensions.clear();
       };
     }},
    {"always-ranged-client", "", "", "Sends a Range with every GET.", nullptr,
     [](ClientPolicy& p) { p.always_ranged = true; }},
    {"empty-hash-client", "", "", "Signs a token request with the hash of the empty body.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (has_token(q)) wire::hash_payload(q);
       };
     }},
    {"slow-client", "", "", "Pauses before each request, and before it revokes.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request&) { io::pause_for(short_pause); };
       p.on_release = [](const Call&, Offer&) { io::pause_for(short_pause); };
     }},
    {"odd-headers-client", "", "",
     "Sends unknown headers, a Content-Length on a GET, milliseconds, and upper-case names.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (has_token(q)) q.headers.add("x-amz-rdma-agent", "cuobj");
         if (q.method == "GET") q.headers.add("Content-Length", "0");
         q.headers.add("X-Padding", std::string(2000, 'x'));
         const char* retention = "x-amz-object-lock-retain-until-date";
         if (const auto date = q.headers.get(retention))
           q.headers.set(retention, date->substr(0, date->size() - 1) + ".000Z");
       };
       p.on_signed = [](const Call&, Request& q) { upper_case_names(q.headers); };
     }},
    {"refetching-client", "", "", "Discards a payload in the HTTP body, and asks again without a token.", nullptr,
     [](ClientPolicy& p) { p.uses_in_band_body = false; }},
    {"head-first-client", "", "", "Sends a HEAD before a GET, and rejects a buffer that the object does not fit.",
     nullptr, [](ClientPolicy& p) { p.heads_first = true; }},
    {"limited-client", "", "",
     "Reads only ranges, splits only PUTs, and takes no part below 5 MiB and no buffer above 32 MiB.", nullptr,
     [](ClientPolicy& p) {
       static constexpr std::uint64_t smallest_part = 5 << 20;
       static constexpr std::uint64_t largest_buffer = 32 << 20;
       p.on_command = [](CommandT& c) {
         const auto check = [](const auto& transfer) {
           if (transfer.buffer->length > largest_buffer) throw peers::Failure{"the buffer is too large"};
           if (transfer.client->part_size.value_or(smallest_part) < smallest_part)
             throw peers::Failure{"the part size is too small"};
         };
         if (c.put) check(*c.put);
         if (c.get) check(*c.get);
         if (c.get && !c.get->range) throw peers::Failure{"a get needs a range"};
       };
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (!a.description) return;
         a.description->extensions.clear();
         a.description->min_part_size = smallest_part;
         a.description->max_transfer_size = largest_buffer;
         a.description->ranged_only = true;
         a.description->splits_only_puts = true;
       };
     }},
    {"core-only-client", "", "", "Speaks no extension.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (a.description) a.description->extensions.clear();
       };
     }},
};

}  // namespace

const Table legal_peers = legal_peers_table;

}  // namespace objwire::mutants
