// HTTP requests and responses, and the streaming interfaces that the client, the server and the stores share.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace b {

/// Header fields in order. Names have no case, and may repeat.
struct Headers {
  std::vector<std::pair<std::string, std::string>> fields;

  /// The values of `name` joined by commas, so a repeated header fails any grammar that has no comma.
  std::optional<std::string> get(std::string_view name) const;
  bool has(std::string_view name) const { return get(name).has_value(); }
  void add(std::string_view name, std::string_view value) { fields.emplace_back(name, value); }
  void set(std::string_view name, std::string_view value);
  void remove(std::string_view name);
  /// `prefix` is in lower case.
  void remove_prefixed(std::string_view prefix);
  /// Removes those that concern one hop alone, such as the framing of the body.
  void remove_hop_by_hop();
};

inline constexpr std::string_view request_id_header = "x-amz-request-id";

/// Whether HTTP can carry such a field.
bool is_header(std::string_view name, std::string_view value);

struct Request {
  std::string method;
  std::string path;                          ///< Decoded.
  std::map<std::string, std::string> query;  ///< Decoded.
  Headers headers;
  std::optional<uint64_t> length = 0;  ///< Of the body; none if it is chunked.

  /// Fills `path` and `query` from a request target. False if it cannot be decoded, or repeats a parameter.
  bool parse_target(std::string_view target);
  std::string encoded_query() const;
  std::string parameter(const std::string& name) const;
  std::string bucket() const;
  std::string key() const;
};

/// A body that arrives piece by piece.
class Source {
 public:
  virtual ~Source() = default;
  /// Gives at least one byte, or 0 at the end. Throws if the body is cut short.
  virtual size_t read(std::span<char> into) = 0;
  /// Reads until `into` is full or the body ends.
  size_t fill(std::span<char> into);
  bool at_end();
  /// The rest of the body, or its first `limit` bytes.
  std::string text(size_t limit);
};

std::unique_ptr<Source> source_of(std::string bytes);

struct Response {
  int status = 200;
  Headers headers;
  std::optional<uint64_t> length = 0;  ///< Content-Length, if known. The answer to a HEAD has one but no body.
  std::unique_ptr<Source> body = source_of("");
  std::string note;  ///< What went wrong, for the error log. It is not sent.

  static Response with_body(int status, std::string_view content_type, std::string bytes);
  bool ok() const { return status / 100 == 2; }
};

/// A request whose body is on its way. Destroying it before finish() abandons the request.
class Exchange {
 public:
  virtual ~Exchange() = default;
  /// False if the answer has come already, so that the rest of the body is not wanted.
  virtual bool write(std::string_view bytes) = 0;
  /// Gives a store the checksum that the request's x-amz-trailer has promised, before finish().
  virtual void set_trailer(const Headers&) {}
  virtual Response finish() = 0;
};

/// Anything that answers requests, from many threads at once.
class Handler {
 public:
  virtual ~Handler() = default;
  virtual std::unique_ptr<Exchange> begin(Request request) = 0;
};

}  // namespace b
