// The record of one case: all that the judge may know. Every mode fills in the same structure.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/message.hpp"
#include "trace/reads.hpp"
#include "trace/segment.hpp"

namespace objwire::trace {

enum class Signing { valid, token_unsigned, wrong, unknown_key, expired, anonymous, superseded };

/// The memory that a token was meant to name, whatever its text says.
struct Window {
  std::vector<Segment> segments;
  std::uint32_t target = 0;   // The queue pair through which it is reached.
  bool usable = true;         // False if the runner spoiled it, or if there is no fabric.
  bool other_family = false;  // Its GID is IPv6.
  bool other_device = false;  // It is not on the runner's first device.
  bool unreachable = false;   // Its token names an address that no port has.

  // Its bytes, where the runner can see them. An open window is refilled after the response.
  std::optional<Content> before;
  std::optional<Content> at_answer;
  std::optional<Content> refill;
  std::optional<Content> at_end;
  std::optional<std::string> guard_damage;

  std::uint64_t size() const;
  /// Where in the window a run of addresses starts, if it lies within one segment.
  std::optional<std::uint64_t> offset_of(const Segment& run) const;
};

/// One HTTP request and its response.
struct Exchange {
  std::string step;  // The label of the step that caused it; empty for the runner's own checks.
  Request request;
  Signing signing = Signing::valid;
  std::optional<Response> response;
  std::optional<std::string> problem;  // Why there is no response, if that is the server's doing.
  std::optional<Stamp> body_aborted;   // When the server closed the connection, if that was during the body.
  Stamp sent = 0;
  Stamp answered = never;  // After the head of the response was read, or before it was written.
  bool disturbed = false;  // The runner injected a fault into it, or into its transfer.
  /// Of a Connect that was sent while the server was looking up another's address: whether the answer waited for that.
  std::optional<bool> waited_for_look_up;
  bool look_up_failed = false;  // Of a Connect: the server looked up its address, and nothing answered.
  std::optional<Window> window;
  std::optional<Segment> decoy;  // Other memory, which an unsigned header of another dialect names.

  std::optional<std::size_t> twin;    // The same request without its token.
  std::optional<std::size_t> audit;   // A plain GET of its key, made after it.
  std::optional<Ring> ring;           // The ring that an OpenQueue names.
  std::vector<std::size_t> look_ups;  // Of a batch or a queue: a plain GET of each of its objects, made after it.
};

/// One RDMA operation, from the emulated NIC's log.
struct Access {
  bool write = true;
  Segment remote;
  std::uint32_t source = 0;
  std::uint32_t target = 0;
  Stamp posted = 0;
  Stamp landed = never;
  Stamp completed = never;
  std::uint64_t moved = 0;
  std::optional<unsigned> status;     // The ibv_wc_status that its initiator got.
  std::string refusal;                // The NIC's reason for failing it.
  bool target_was_not_ready = false;  // It failed because the target's queue pair was not in RTR or RTS.
  bool ends_disagree = false;         // It failed because the two queue pairs' parameters do not match.
  bool from_exposed_memory = false;
  std::optional<std::uint64_t> digest;  // FNV-1a of the bytes moved.

  bool succeeded() const { return status == 0U; }
  bool ran_out_of_retries() const { return status == 12U; }
};

/// A memory region, from the emulated NIC's log.
struct Registration {
  Segment region;
  std::uint32_t access = 0;  // ibv_access_flags.
  Stamp registered = 0;
  Stamp revoked = never;           // No byte moves under its key after this.
  bool of_callers_memory = false;  // It covers the caller's own pages, and not a copy that the client keeps.
};

/// One command to an adapter.
struct Call {
  enum class Kind { get, put, register_buffer, deregister_buffer, read_batch, open_queue, read_queue, close_queue };
  struct Range {
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
  };
  struct Result {
    std::string outcome;  // A name of the adapter protocol's Outcome.
    std::optional<std::uint64_t> bytes;
    std::string path;
    unsigned status = 0;
    std::string message;
    std::vector<bool> delivered;
    std::string etag;
    std::string version_id;
  };

  std::string step;
  Kind kind = Kind::get;
  std::string key;
  std::uint64_t capacity = 0;
  std::optional<Range> range;
  std::uint32_t part_number = 0;
  std::string version_id;
  Headers headers;
  std::string checksum;
  std::optional<std::uint64_t> part_size;
  bool forbid_fallback = false;
  bool standing = false;              // Its buffer is in a standing registration.
  bool cut_off = false;               // It had a short deadline, was cancelled, or had its registration ended.
  bool registration_refused = false;  // The NIC refused registrations while it ran.
  bool too_large = false;             // Its buffer is larger than the adapter says that the client takes.
  bool link_down = false;             // One of the client's links was down, and another up.
  bool link_declined = false;         // The server declined every token for that link.
  bool dc_fails = false;              // What was down was the DC transport, on every link.
  bool verify = false;                // The client was asked to check the object's checksum.
  bool object_damaged = false;        // The object does not match its stored checksum.
  std::optional<Stamp> remapped;      // When the pages of its buffer were replaced.
  bool hidden_buffer = false;         // The client transfers through memory of its own, and not through this buffer.

  Stamp began = 0;
  Stamp ended = never;
  std::optional<Result> result;
  std::optional<std::string> problem;  // Why there is no result.

  // The buffer, or the start of a huge one. It is refilled when the call returns.
  Content before;
  Content at_return;
  Content refill;
  std::optional<Content> at_end;
  std::optional<std::string> guard_damage;

  std::optional<std::size_t> audit;  // In `served`: a plain GET of a PUT's key.

  // Of a batch or a queue. A queue's buffer is recorded with its opening, and a read of it has only `at_return`.
  std::vector<ObjectName> objects;
  std::vector<Read> reads;
  std::optional<std::size_t> opening;  // The index in `calls` of the call that opened the queue.

  bool completed() const { return result && result->outcome == "completed"; }
  /// Whether its part size is one that S3 itself would not take, so that a client may reject it.
  bool has_small_parts() const { return part_size > 0U && part_size < 5U << 20; }
  /// Whether that is so, or it has a customer's key, which a client may refuse to send without TLS.
  bool may_be_refused_outright() const {
    return has_small_parts() || headers.has("x-amz-server-side-encryption-customer-key");
  }
};

/// An access that the runner made under a client's token, as a late packet or a faulty server would.
struct Probe {
  std::size_t exchange = 0;  // The index in `asked` of the request that had the token.
  bool write = true;
  bool outside = false;  // It aimed at the byte after the window, or the one before.
  bool at_ring = false;
  Stamp at = 0;
  std::optional<std::string> harm;  // What it changed or saw of the caller's memory.
  bool succeeded = false;
};

/// Anything else that the runner did, for the timeline.
struct Remark {
  Stamp at = 0;
  std::string text;
};

/// Faults that a server has been seen to have with no token at all.
struct PlainFaults {
  bool mixes_versions = false;    // When GETs race PUTs.
  bool cut_put_damages = false;   // A PUT whose body is cut off changes the object.
  bool cut_part_damages = false;  // The same for a part.
};

/// What the proxy showed a client that came to it by HTTPS.
enum class Certificate { none, trusted, untrusted };

struct Trace {
  bool judge_server = false;
  bool judge_client = false;
  bool has_access_log = false;
  bool is_live = false;                // It is a few exchanges out of other people's traffic, and not a whole case.
  bool server_ignores_tokens = false;  // The preflight found this out.
  PlainFaults plain_faults;
  std::set<std::string> declared;  // The client's capabilities, and what the user declares of the server.

  std::vector<Exchange> served;  // The exchanges as the server saw them.
  std::vector<Exchange> asked;   // As the client saw them, on the other side of the proxy.
  std::vector<Access> accesses;
  std::vector<Registration> registrations;  // Those of the windows, the rings and the client under test.
  std::vector<Call> calls;
  std::vector<Probe> probes;
  std::vector<Remark> remarks;
  std::vector<Stamp> restarts;           // Of the server. No request is sent during one.
  std::vector<std::string> ring_faults;  // What the suite's own server found wrong in a client's rings.

  std::string region;  // The one that the client was given, if it is the suite's own server that demands it.
  Certificate certificate = Certificate::none;
  std::vector<Stamp> refused_connections;  // When each TLS connection began on which the client sent no request.
};

}  // namespace objwire::trace
