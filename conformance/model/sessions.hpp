// Sessions, connections and fences, as the control messages on one side of a trace show them.
#pragma once

#include <map>

#include "bindings/ow1/control.hpp"
#include "model/facts.hpp"

namespace objwire::judge {

using control::ErrorCode;

/// A control request and its answer, decoded.
struct Control {
  explicit Control(const View& exchange);

  const View& view;
  wire::ParsedMessage request;
  wire::ParsedMessage answer;

  /// The session that the request names; empty for a Hello.
  std::string session() const;
  /// The feature that the request belongs to.
  std::string_view feature() const;
  std::optional<ErrorCode> error() const;
  /// The answer, if it is a Welcome that opens a session.
  const control::WelcomeT* welcome() const;
  bool is_hello() const { return request.body.AsHello() != nullptr; }
  bool is_clean() const;
  /// Whether it is a Fence that names this token.
  bool names(const wire::Token& token) const;
  /// Whether it is signed correctly, over the hash of its body.
  bool is_authentic() const;
  /// "Fenced (pending)", or "status 403 AccessDenied".
  std::string answer_in_words() const;
};

class Sessions {
 public:
  explicit Sessions(const std::vector<View>& side);

  /// The Hello that opened a session, and the Connect that opened a connection. Null if the trace has none.
  const Control* opening(const std::string& session) const;
  const Control* connecting(const std::string& session, std::uint32_t connection) const;
  /// The Disconnect that closed what this Connect opened, or null.
  const Control* disconnecting(const Control& connect) const;
  /// The first fence that was answered `clean` for this token, or null.
  const Control* clean_fence(const wire::Token& token) const;
  /// The first CloseQueue that was answered for the queue that this request opened, or null.
  const Control* closing(const View& open) const;
  /// The control requests that were sent while a call ran.
  std::vector<const Control*> during(const trace::Call& call) const;

  std::vector<Control> controls;
  std::vector<const View*> offers;  // The transfers, batches and queues that have an ow1 token, valid or not.

 private:
  // Places in `controls`. A client that never gives up makes thousands.
  std::map<std::string, std::size_t> sessions_;
  std::map<std::pair<std::string, std::uint32_t>, std::size_t> connections_;
};

/// The token of a request's header, or of its message.
inline const wire::ParsedToken& token_of(const View& view) { return view.reading ? view.reading->token : view.token; }
/// The request's token, if that is a valid ow1 token.
const wire::Token* ow1_of(const View& view);
/// Of a batch or a queue, the code of its Error.
std::optional<ErrorCode> typed_error_of(const View& view);
/// The answer, with its typed error.
std::string typed_answer(const View& view);
/// Whether a control request failed in a way that says nothing of the endpoint's extensions.
bool is_passing_failure(const View& view);
/// Whether the request has the PUT guard.
bool has_guard(const View& view);
/// The instance that the request names, and the one that its response names.
std::optional<std::string> instance_asked_of(const View& view);
std::optional<std::string> instance_answering(const View& view);
/// Whether the status and the reply are those that go with this typed error.
bool has_typed_form(const View& view, ErrorCode code);
/// Whether the token's content_md5 is known not to be that of the window.
bool has_wrong_md5(const View& put);
std::string access_key_of(const View& view);
/// Whether a message has a field that this revision does not know, going by its root table.
bool has_later_fields(const Content& message);
/// The value of a checksum header. An ow1 token stands in for Content-MD5, and the guard is no checksum.
std::optional<std::string> checksum_of(const View& view, std::string_view header);

}  // namespace objwire::judge
