// Requests and responses, and an HTTP server for them on libmicrohttpd.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

struct MHD_Daemon;

/// The most bytes in a request or an object. It is also the most that one call of cuObjServer moves.
constexpr std::uint64_t largest_payload = 1 << 30;

using Fields = std::map<std::string, std::string>;

struct Request {
  std::string method;
  std::string path;  // The path and the query are decoded.
  Fields query;
  Fields headers;  // Names are in lower case, and the values of a repeated header are joined by commas.
  std::string body;

  /// Empty if the header is absent.
  std::string header(const std::string& name) const;
};

struct Response {
  unsigned status = 200;
  Fields headers;
  std::string body;
};

/// Thrown to answer with an S3 error.
struct S3Error {
  unsigned status;
  std::string code;
  Fields headers = {};
};

/// Null unless all of `text` is one number.
std::optional<std::uint64_t> parse_number(std::string_view text, int base = 10);

/// Listens on loopback, and calls the handler on one thread for each connection.
class HttpServer {
 public:
  using Handler = std::function<Response(const Request&)>;

  HttpServer(std::uint16_t port, Handler handler);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

 private:
  Handler handler_;
  MHD_Daemon* daemon_;
};
