// What follows from a trace before any rule is applied: each exchange decoded, and the request that each access belongs
// to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bindings/cuobject/reply.hpp"
#include "bindings/cuobject/token.hpp"
#include "bindings/ow1/control.hpp"
#include "trace/trace.hpp"
#include "wire/s3.hpp"

namespace objwire::judge {

using trace::Access;
using trace::Content;
using trace::Signing;
using wire::Operation;
using wire::Outcome;
using wire::TokenKind;

/// What a ReadBatch or an OpenQueue has in place of a token header and a typed error.
struct Reading {
  bool is_queue = false;
  std::string session;
  wire::ParsedToken token;
  std::optional<control::ErrorCode> error;
  bool fits = false;  // Its answer is a BatchDone or a QueueOpened that fits it.
};

/// The first reason for which a server may not act on a request's token.
enum class Prohibition { none, not_a_transfer, token_unsigned, not_authenticated, anonymous, bad_token };

/// An exchange, decoded. The rules know a dialect's headers and token only through this.
struct View {
  const trace::Exchange& x;
  wire::S3Request s3;
  wire::ParsedToken token;
  Outcome outcome;
  std::vector<const Access*> accesses;  // Those made for it, without the empty ones.
  const View* twin = nullptr;
  const View* audit = nullptr;
  std::optional<Reading> reading;

  explicit View(const trace::Exchange& exchange);

  bool has_token() const { return token.kind != TokenKind::absent; }
  bool by_rdma() const { return has_token() && outcome == Outcome::rdma; }
  /// Whether it is a transfer by RDMA, a batch that was done or a queue that was opened.
  bool was_served() const { return by_rdma() || (reading && reading->fits); }
  /// 0 with no response.
  unsigned status() const { return x.response ? x.response->status : 0; }
  bool ok() const { return status() / 100 == 2; }
  std::optional<std::string> asked_with(std::string_view header) const { return x.request.headers.get(header); }
  std::optional<std::string> answered_with(std::string_view header) const;
  std::uint64_t window_size() const;
  /// Whether it is a GetObject, PutObject or UploadPart with a token.
  bool offers_transfer() const { return has_token() && s3.is_transfer(); }
  /// The same, and it got a success reply.
  bool is_rdma_get() const { return by_rdma() && s3.is_get(); }
  bool is_rdma_put() const { return by_rdma() && s3.is_put(); }
  Prohibition prohibition() const;

  /// These two are the text as it was sent, safe to show, or "missing".
  std::string token_text() const;
  std::string count_text() const;
  bool has_same_token(const View& other) const;
  bool has_reply() const;
  bool has_count() const;
  bool has_success_reply() const;
  /// Nothing if it is absent or invalid.
  std::optional<unsigned> reply() const;
  std::optional<std::uint64_t> count() const;
  /// Of a request that was served by RDMA: how its response contradicts itself or the request, if it does.
  std::optional<std::string> inconsistency() const;
  bool is_consistent_success() const { return by_rdma() && !inconsistency(); }
  /// Whether a server may still access the window, going by the response.
  bool is_in_doubt() const;
  std::string etag() const;

  bool races(const View& other) const;

  /// How the server acted on the token, in words, if it did: by an access, a change to the window or a success reply.
  std::optional<std::string> action() const;
  /// The same, without the reply.
  std::optional<std::string> touch() const;

  /// "GetObject of k".
  std::string title() const;
  /// "status 200 and reply 501".
  std::string answer() const;
};

/// A call, and the requests that it made.
struct CallView {
  const trace::Call& call;
  std::vector<const View*> requests;   // In `asked`: all for its key, while it ran.
  std::vector<const View*> transfers;  // Those of them that are its GETs or PUTs.

  bool is_get() const { return call.kind == trace::Call::Kind::get; }
  bool is_put() const { return call.kind == trace::Call::Kind::put; }
  /// "get of k".
  std::string title() const;
  /// What the client reported, in words.
  std::string report() const;
};

struct Facts {
  explicit Facts(const trace::Trace& recorded);
  Facts(const Facts&) = delete;

  const trace::Trace& trace;
  std::vector<View> served;
  std::vector<View> asked;
  std::vector<CallView> calls;

  /// The first byte of the window's first `length` that no successful operation moved for this request. Nothing if
  /// there is none, or if that cannot be known.
  std::optional<std::uint64_t> first_unmoved(const View& view, std::uint64_t length) const;
  /// The call that an exchange of `asked` belongs to, or null.
  const CallView* call_of(const View& view) const;
};

/// Where in a ring a run of addresses starts, if it lies within it.
std::optional<std::uint64_t> offset_in(const trace::Ring& ring, const trace::Segment& run);

/// Whether the bytes that an access moved are those of `payload`, laid in the window. Nothing if the log cannot say.
std::optional<bool> carried(const Access& access, const trace::Window& window, const Content& payload);

/// "a WRITE of 16 bytes at window offset 4096".
std::string describe(const Access& access, const trace::Window& window);

}  // namespace objwire::judge
