// Everything that is particular to a dialect. Traces, the model and the rules hold messages as Core spells them, and a
// binding translates where a message goes to a peer or comes from one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/message.hpp"

namespace objwire::wire {

/// This class is Core's binding. A dialect derives from it, and overrides what differs. A binding has no state that
/// changes, so threads may share it.
class Binding {
 public:
  struct Description {
    std::string name;        // The value of --dialect that selects it.
    std::string difference;  // What a peer of this dialect does, in words that follow "the client" or "the server".
    std::string lacks;       // What Core needs in its place. A run lists this as missing, so it is at best incomplete.
  };

  explicit Binding(Description described) : description(std::move(described)) {}
  virtual ~Binding() = default;

  const Description description;

  bool is_core() const { return description.name == "core"; }
  /// The words of a command line that select this binding.
  virtual std::string option() const { return "--dialect " + description.name; }

  /// The headers that carry a token, in lower case. A signature must cover them all. The first marks a token request.
  virtual std::vector<std::string> token_headers() const;

  /// From Core's spelling to the dialect's. A malformed token must become a request that is malformed in the dialect.
  virtual trace::Request write_request(trace::Request request) const { return request; }
  /// From the dialect's spelling to Core's. A request that is malformed in the dialect must get a malformed token.
  virtual trace::Request read_request(trace::Request request) const { return request; }
  virtual trace::Response write_response(trace::Response response) const { return response; }
  virtual trace::Response read_response(trace::Response response) const { return response; }

  /// Whether a server's response shows that it speaks this dialect, and not Core. A dialect with a token header of its
  /// own needs none of this: a client is recognised by that header, and a server by how it answers a GET that has it.
  virtual bool recognises(const trace::Response&) const { return false; }

  /// Why the rule does not apply to this dialect, if it does not. The cases that cite it are skipped for that reason.
  virtual std::optional<std::string> exemption(std::string_view /*rule*/) const { return std::nullopt; }
  /// Why this dialect cannot carry an ow1 token, if it cannot. The cases that send one are skipped for that reason.
  virtual std::optional<std::string> why_no_ow1() const { return std::nullopt; }

  /// Whether a request, as it was on the wire, has a token header that its signature does not cover.
  bool leaves_token_unsigned(const trace::Request& request) const;
};

using Bindings = std::vector<std::shared_ptr<const Binding>>;

/// Whether the request's signature covers Core's token header.
bool signs_core_token(const trace::Request& request);

/// Renames every field whose name is `from`, which is in lower case.
void rename_header(trace::Headers& headers, std::string_view from, std::string_view to);

}  // namespace objwire::wire
