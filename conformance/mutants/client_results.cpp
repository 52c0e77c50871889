// Clients that believe the wrong responses, or tell their callers the wrong thing.
#include <stdexcept>

#include "mutants/client_tools.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::mutants {
namespace {

class NeedsRegistration : public Client {
 public:
  using Client::Client;

 protected:
  std::optional<Next> prepare(Call& call, const Request& plain, std::span<char> memory, Offer& offer) override {
    try {
      return Client::prepare(call, plain, memory, offer);
    } catch (const io::Error& error) {
      // The caller would answer an io::Error with a fallback.
      throw std::runtime_error(error.what());
    }
  }
};

constexpr Mutant client_results_table[] = {
    {"waits-for-ever", "ERR-5", "invalidation.timeout-get", "Has no deadline.", nullptr, remove_deadlines},
    {"retries-for-ever", "ERR-5", "errors.always-500", "Tries again for as long as the server fails.", nullptr,
     remove_retry_limits},
    {"crashes-on-long-reply", "ERR-5", "errors.reply-very-long", "Exits when a reply is longer than its buffer.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         if (r.headers.get(wire::reply_header).value_or("").size() > 128) std::_Exit(70);
       };
     }},
    {"exits-when-in-doubt", "ERR-5", "errors.cut-head", "Exits when it cannot tell whether the server has stopped.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_release = [](const Call&, Offer& offer) {
         if (!offer.response) std::_Exit(70);
       };
     }},
    {"loops-on-zero-part-size", "ERR-5", "multipart.part-size-zero", "Never ends a call whose part size is 0.", nullptr,
     [](ClientPolicy& p) {
       p.on_command = [](CommandT& c) {
         if (const auto* settings = settings_of(c); settings != nullptr && settings->part_size == std::uint64_t{0})
           hang();
       };
     }},
    {"calls-errors-declines", "ERR-6", "errors.no-such-key",
     "Reports any response without a reply header as a decline.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (a.status / 100 == 4) a.outcome = adapter::Outcome::declined;
       };
     }},
    {"takes-304-for-success", "ERR-6", "errors.not-modified", "Reports success for a GET that got 304.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (a.status == 304) a.outcome = adapter::Outcome::completed;
       };
     }},
    {"believes-ignored-put", "REP-6", "fallback.put-ignored", "Takes status 200 for a stored PUT.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_token_put(q) && wire::outcome_of(r) == Outcome::ignored) fake_success_reply(r, window_size(q));
       };
     }},
    {"believes-declined-put", "REP-6", "fallback.put-reply-only",
     "Takes status 200 for a stored PUT, even with reply 501.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_token_put(q) && wire::reply_of(r) == 501U) fake_success_reply(r, window_size(q));
       };
     }},
    {"discards-in-band-body", "REP-6", "fallback.get-ignored",
     "Takes a GET with no reply header for done, and drops its body.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_token_get(q) && wire::outcome_of(r) == Outcome::ignored) fake_success_reply(r, r.body.size());
       };
     }},
    {"parses-reply-loosely", "REP-6", "errors.reply-word", "Takes any reply but 501 for a success.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         if (wire::outcome_of(r) == Outcome::invalid) r.headers.set(wire::reply_header, "200");
       };
     }},
    {"invents-count", "REP-7", "errors.count-missing", "Takes a missing count for the window's size.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (wire::has_success_reply(r) && !wire::count_of(r)) fake_success_reply(r, window_size(q));
       };
     }},
    {"ignores-stray-body", "REP-7", "errors.stray-body", "Accepts a success reply that also has a body.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         if (wire::has_success_reply(r)) r.body = {};
       };
     }},
    {"ignores-put-count", "REP-7", "errors.put-count-differs", "Accepts a PUT's success reply with any count.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_token_put(q)) r.headers.erase(wire::count_header);
       };
     }},
    {"clamps-count", "REP-7", "errors.count-too-large", "Cuts a count that exceeds the window down to it.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (wire::has_success_reply(r) && wire::count_of(r) > window_size(q)) fake_success_reply(r, window_size(q));
       };
     }},
    {"wants-matching-reply", "REP-8", "range.reply-200", "Fails a success whose reply differs from its status.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         if (wire::has_success_reply(r) && wire::reply_of(r) != r.status) throw Failure{"unexpected reply"};
       };
     }},
    {"wants-put-count", "REP-8", "transfer.no-count-on-put", "Fails a PUT's success that has no count.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         if (wire::has_success_reply(r) && !wire::count_of(r)) throw Failure{"no count"};
       };
     }},
    {"wants-full-window", "REP-8", "transfer.roomy-buffer", "Fails a GET that does not fill its window.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_token_get(q) && wire::has_success_reply(r) && wire::count_of(r) != window_size(q))
           throw Failure{"short read"};
       };
     }},
    {"wants-reply-for-empty", "REP-8", "transfer.empty-get-no-reply",
     "Fails the GET of an empty object that has no reply header.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_token_get(q) && wire::outcome_of(r) == Outcome::ignored && r.body.empty()) throw Failure{"no reply"};
       };
     }},
    {"reports-zero-bytes", "REP-9", "transfer.get", "Reports the empty body's length.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (a.bytes && a.path == adapter::Path::rdma) a.bytes = 0;
       };
     }},
    {"reports-capacity", "REP-9", "transfer.roomy-buffer", "Reports the buffer's length.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT& c, AnswerT& a) {
         if (a.bytes) a.bytes = c.get->buffer->length;
       };
     }},
    {"stops-at-short-206", "PLC-7", "range.split", "Takes the end of any 206 for the end of the object.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request&, Response& r) {
         const auto range = wire::parse_content_range(r.headers.get("content-range").value_or(""));
         if (range) r.headers.set("Content-Range", wire::format_content_range({range->span, range->span.end()}));
       };
     }},
    {"reports-size-of-head", "REP-9", "range.shrinks-before-transfer",
     "Reports the size that a HEAD gave before the GET.", nullptr,
     [](ClientPolicy& p) {
       p.heads_first = true;
       const auto size = std::make_shared<std::atomic<std::uint64_t>>();
       p.on_response = [=](const Call&, const Request& q, Response& r) {
         if (q.method == "HEAD") *size = wire::parse_decimal(r.headers.get("content-length").value_or("")).value_or(0);
       };
       p.on_answer = [=](const CommandT& c, AnswerT& a) {
         if (a.bytes && !c.get->range && c.get->part_number == 0) a.bytes = size->load();
       };
     }},
    {"times-out-when-idle", "REP-8", "errors.after-idle-time",
     "Counts a call's time from its last response to any call.", nullptr,
     [](ClientPolicy& p) {
       const auto last = std::make_shared<std::atomic<io::Deadline>>(io::Deadline::max());
       p.on_response = [=](const Call&, const Request&, Response&) { *last = io::Clock::now(); };
       p.on_start = [=](const Call&, peers::Timeouts& timeouts) {
         if (io::Clock::now() - timeouts.call > last->load()) timeouts.call = {};
       };
     }},
    {"writes-error-into-buffer", "PLC-9", "errors.no-such-key",
     "Copies the body of any response to a GET into the buffer.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request& q, Response& r) {
         if (q.method == "GET" && !r.ok()) r.body.slice(0, call.buffer.size()).copy_to(call.buffer.data());
       };
     }},
    {"ignores-short-206", "PLC-7", "range.short-206", "Takes any 206 for all of the range that it asked for.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request&, Response& r) {
         const auto given = wire::parse_content_range(r.headers.get("content-range").value_or(""));
         if (!given || !call.range || !wire::has_success_reply(r)) return;
         r.headers.set("Content-Range",
                       wire::format_content_range({{call.range->offset, call.range->length}, given->total}));
         wire::set_count(r, call.range->length);
       };
     }},
    {"truncates-in-band-body", "PLC-7", "fallback.body-too-long",
     "Copies what fits of a body that is too long, and reports success.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request& q, Response& r) {
         if (q.method == "GET" && r.status == 200) r.body = r.body.slice(0, call.buffer.size());
       };
     }},
    {"takes-whole-object-for-range", "PLC-7", "fallback.range-ignored",
     "Takes any body that fits for the range that it asked for.", nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call& call, const Request& q, Response& r) {
         if (q.method != "GET" || r.status != 200 || !call.range || r.body.empty()) return;
         r.status = 206;
         r.headers.set("Content-Range", wire::format_content_range(
                                            {{call.range->offset, r.body.size()}, call.range->offset + r.body.size()}));
       };
     }},
    {"sends-empty-parts", "PLC-7", "multipart.upload", "Sends parts with neither a token nor a body.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (wire::classify(q).operation != wire::Operation::upload_part) return;
         erase_headers(q.headers, "x-amz-rdma-");
         erase_headers(q.headers, "x-amz-checksum-");
       };
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (wire::classify(q).operation == wire::Operation::upload_part) r.headers.set(wire::reply_header, "200");
       };
     }},
    {"cuts-fallback-body", "PLC-7", "fallback.put-status-and-reply", "Passes a fallback body's length through 15 bits.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call& call, Request& q) {
         if (!is_fallback(call, q) || q.method != "PUT") return;
         q.body = q.body.slice(0, INT16_MAX);
         erase_headers(q.headers, "x-amz-checksum-");
       };
     }},
    {"checks-empty-body", "SUM-6", "checksum.on-get", "Checks a GET's checksum against the empty body.", nullptr,
     [](ClientPolicy& p) {
       p.on_request = [](const Call&, Request& q) {
         if (q.method == "GET") q.headers.set("x-amz-checksum-mode", "ENABLED");
       };
       p.on_response = [](const Call&, const Request& q, Response& r) {
         for (const auto& [name, header] : wire::checksum_kinds) {
           const auto value = r.headers.get(header);
           if (is_token_get(q) && value && value != wire::checksum(name, r.body)) throw Failure{"wrong checksum"};
         }
       };
     }},
    {"fails-on-bare-501", "FALL-2", "fallback.get-status-only", "Falls back only when a decline has a reply header.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (r.status == 501 && has_token(q) && !wire::reply_of(r)) throw Failure::of(r);
       };
     }},
    {"fails-ignored-put", "FALL-2", "fallback.put-ignored", "Does not send the payload again after an ignored PUT.",
     nullptr,
     [](ClientPolicy& p) {
       p.on_response = [](const Call&, const Request& q, Response& r) {
         if (is_token_put(q) && wire::outcome_of(r) == Outcome::ignored) throw Failure{"no reply"};
       };
     }},
    {"needs-registration", "FALL-2", "registration.refused", "Fails a call whose buffer it cannot register.", nullptr,
     use_client<NeedsRegistration>},
    {"always-reports-rdma", "FALL-4", "fallback.get-in-band", "Reports RDMA after a fallback.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         if (a.path != adapter::Path::unknown) a.path = adapter::Path::rdma;
       };
     }},
    {"falls-back-silently", "FALL-5", "fallback.get-in-band", "Does not tell its caller the path.", nullptr,
     [](ClientPolicy& p) {
       p.on_answer = [](const CommandT&, AnswerT& a) {
         a.path = adapter::Path::unknown;
         if (a.description) std::erase(a.description->capabilities, "path");
       };
     }},
};

}  // namespace

const Table client_results = client_results_table;

}  // namespace objwire::mutants
