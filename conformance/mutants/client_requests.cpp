// Clients that ask for the wrong thing, or in the wrong form.
#include <fmt/core.h>

#include "mutants/client_tools.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::mutants {
namespace {

// What on_request hides from the signer, and on_signed puts back.
thread_local std::optional<std::string> hidden;

// A well-formed token that names no memory and no host.
std::string idle_token(std::uint64_t size) { return wire::to_text({.segments = {{0, size, 0}}}); }

class SendsAnyRange : public Client {
 public:
  using Client::Client;

  std::uint64_t get(Call& call) override {
    if (call.range && !call.query.contains("partNumber")) return get_ranges(call, true);
    return Client::get(call);
  }
};

class AssumesSupport : public Client {
 public:
  explicit AssumesSupport(const peers::ClientSetup& setup) : Client(setup) { note_support(); }
};

class StaysOnFailedPath : public Client {
 public:
  using Client::Client;

 protected:
  Next after_failed_transfer(const Offer& offer) override {
    return offer.revoked_meanwhile ? Next::retry : Next::retry_after_failure;
  }
};

class ForgetsFailedPath : public Client {
 public:
  using Client::Client;

 protected:
  peers::Delivery transfer(Call& call, Request plain, std::span<char> memory) override {
    paths().prefer(0);
    return Client::transfer(call, std::move(plain), memory);
  }
};

constexpr Mutant client_requests_table[] = {
    {"sends-long-token", "TOK-1", "transfer.get", "Appends the address and size to its token.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         const auto token = q.headers.get(wire::token_header);
         if (token) q.headers.set(wire::token_header, fmt::format("{0}:{0:.16}:{1:016x}", *token, window_size(q)));
       };
     }},
    {"sends-token-twice", "TOK-1", "transfer.put", "Sends the token in two headers.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (const auto token = q.headers.get(wire::token_header))
           q.headers.add(std::string(wire::token_header), *token);
       };
     }},
    {"drops-range-offset", "OPS-4", "range.middle", "Reads from the start of the object, whatever the offset.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.get && c.get->range) c.get->range->offset = 0;
       };
     }},
    {"drops-put-headers", "OPS-4", "transfer.metadata", "Leaves the caller's metadata out of a token PUT.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (has_token(q)) erase_headers(q.headers, "x-amz-meta-");
       };
     }},
    {"drops-conditions", "OPS-4", "transfer.condition", "Leaves out a GET's conditions.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.get) c.get->headers.clear();
       };
     }},
    {"drops-version", "OPS-4", "transfer.old-version", "Reads the newest version, whichever was asked for.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.get) c.get->version_id.clear();
       };
     }},
    {"drops-part-number", "OPS-4", "multipart.get-part", "Reads the whole object for a part.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.get) c.get->part_number = 0;
       };
     }},
    {"declares-decoded-length", "OPS-5", "transfer.put", "Sends a token PUT with x-amz-decoded-content-length.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (is_token_put(q)) q.headers.set("x-amz-decoded-content-length", std::to_string(window_size(q)));
       };
     }},
    {"chunks-token-put", "OPS-5", "multipart.upload", "Sends a token PUT with an empty chunked body.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (is_token_put(q)) q.headers.set("Transfer-Encoding", "chunked");
       };
     }},
    {"sends-token-with-post", "OPS-6", "multipart.upload", "Sends a token when it starts or completes an upload.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (q.method == "POST") q.headers.set(wire::token_header, idle_token(1));
       };
     }},
    {"offers-empty-window", "SIZE-1", "transfer.empty-put", "Sends a token of size 0 with an empty PUT.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (q.method == "PUT" && call.buffer.empty()) q.headers.set(wire::token_header, idle_token(0));
       };
     }},
    {"sends-any-range", "SIZE-2", "range.wraps", "Sends a Range that is empty, or whose end wraps.", nullptr,
     use_client<SendsAnyRange>},
    {"wraps-offset", "SIZE-2", "range.offset-past-32-bits", "Keeps 32 bits of a range's offset.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.get && c.get->range) c.get->range->offset &= UINT32_MAX;
       };
     }},
    {"wraps-buffer-size", "SIZE-2", "transfer.huge-buffer", "Keeps 32 bits of a buffer's size.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.get) c.get->buffer->length &= UINT32_MAX;
         if (c.put) c.put->buffer->length &= UINT32_MAX;
       };
     }},
    {"leaves-ranges-untied", "SIZE-3", "range.split-version-changes",
     "Neither ties a later range to the first one's version, nor compares their ETags.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (!call.headers.has("if-match")) q.headers.erase("if-match");
       };
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (q.method == "GET") r.headers.set("ETag", "\"any\"");
       };
     }},
    {"checksums-empty-body", "SUM-4", "checksum.crc32", "Computes a token PUT's checksum over the empty body.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         for (const auto& [name, header] : wire::checksum_kinds) {
           if (has_token(q) && q.headers.has(header)) q.headers.set(header, wire::checksum(name, {}));
         }
       };
     }},
    {"omits-part-checksums", "SUM-4", "multipart.declared-checksum",
     "Leaves the declared checksum out of a part that has a token.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (is_token_put(q) && wire::classify(q).part_number() > 0) erase_headers(q.headers, "x-amz-checksum-");
       };
     }},
    {"sends-no-checksum", "SUM-5", "transfer.put", "Sends no checksum unless its caller asks.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (call.checksum.empty()) erase_headers(q.headers, "x-amz-checksum-");
       };
     }},
    {"leaves-token-unsigned", "AUTH-1", "transfer.get", "Adds the token after signing.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         hidden = q.headers.get(wire::token_header);
         q.headers.erase(wire::token_header);
       };
       p.on_signed = [](const Call&, Request& q) {
         if (hidden) q.headers.set(wire::token_header, *hidden);
       };
     }},
    {"signs-host-without-port", "AUTH-1", "transfer.get", "Signs another Host than it sends.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         hidden = q.headers.get("host");
         if (has_token(q)) q.headers.set("Host", hidden->substr(0, hidden->rfind(':')));
       };
       p.on_signed = [](const Call&, Request& q) { q.headers.set("Host", *hidden); };
     }},
    {"signs-window-hash", "AUTH-1", "transfer.put", "Gives the window's SHA-256 as the payload hash.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (is_token_put(q))
           q.headers.set(wire::payload_hash_header, wire::hex(wire::digest("sha256", Content::capture(call.buffer))));
       };
     }},
    {"keeps-first-credentials", "AUTH-6", "auth.rotation", "Never asks its provider again.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (c.credentials) do_nothing(c);
       };
     }},
    {"falls-back-without-metadata", "FALL-1", "fallback.keeps-metadata", "Sends a fallback PUT without the metadata.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (is_fallback(call, q)) erase_headers(q.headers, "x-amz-meta-");
       };
     }},
    {"falls-back-without-version", "FALL-1", "fallback.keeps-version",
     "Rebuilds a fallback GET's target from the bucket and key.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (is_fallback(call, q) && q.method == "GET") q.target = wire::make_target(call.bucket, call.key);
       };
     }},
    {"falls-back-without-conditions", "FALL-1", "fallback.keeps-condition",
     "Sends a fallback request without its conditions.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (is_fallback(call, q)) erase_headers(q.headers, "if-");
       };
     }},
    {"falls-back-when-forbidden", "FALL-3", "fallback.forbidden", "Falls back although its caller has forbidden that.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (auto* settings = settings_of(c)) settings->forbid_fallback = false;
       };
     }},
    {"tries-unproven-put", "FALL-6", "fallback.put-unproven",
     "Sends a token with PutObject to an endpoint that it knows nothing of.", nullptr, use_client<AssumesSupport>},
    {"stays-on-dead-path", "PATH-3", "multipath.silent-failure", "Tries again only on the path that failed.", nullptr,
     use_client<StaysOnFailedPath>},
    {"returns-to-dead-path", "PATH-4", "multipath.dead-path-dropped", "Starts every request on its first path.",
     nullptr, use_client<ForgetsFailedPath>},
};

}  // namespace

const Table client_requests = client_requests_table;

}  // namespace objwire::mutants
