#include "http.hpp"

#include <arpa/inet.h>
#include <microhttpd.h>

#include <cctype>
#include <charconv>
#include <memory>
#include <stdexcept>

namespace {

constexpr unsigned most_connections = 512;
constexpr unsigned idle_seconds = 120;

MHD_Result add_field(void* destination, MHD_ValueKind kind, const char* given_name, const char* given_value) {
  std::string name = given_name;
  if (kind == MHD_HEADER_KIND) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  std::string value = given_value != nullptr ? given_value : "";
  if (kind == MHD_HEADER_KIND) value.erase(value.find_last_not_of(" \t") + 1);
  const auto [field, is_new] = static_cast<Fields*>(destination)->try_emplace(name, value);
  if (!is_new) field->second += "," + value;
  return MHD_YES;
}

Response error_response(const S3Error& error) {
  Response response{error.status, error.headers, "<Error><Code>" + error.code + "</Code></Error>"};
  response.headers["Content-Type"] = "application/xml";
  return response;
}

Response answer(const HttpServer::Handler& handler, const Request& request) {
  try {
    return handler(request);
  } catch (const S3Error& error) {
    return error_response(error);
  }
}

MHD_Result send_response(MHD_Connection* connection, Response response) {
  MHD_Response* const reply =
      MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
  if (reply == nullptr) return MHD_NO;
  for (const auto& [name, value] : response.headers) MHD_add_response_header(reply, name.c_str(), value.c_str());
  const MHD_Result result = MHD_queue_response(connection, response.status, reply);
  MHD_destroy_response(reply);
  return result;
}

/// libmicrohttpd calls this for the head, then for each piece of the body, and once more at the end.
/// Returning MHD_NO closes the connection.
MHD_Result on_request(void* handler, MHD_Connection* connection, const char* path, const char* method,
                      const char* /*version*/, const char* piece, std::size_t* piece_size, void** state) try {
  if (*state == nullptr) {
    auto request = std::make_unique<Request>(Request{method, path, {}, {}, {}});
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_field, &request->query);
    MHD_get_connection_values(connection, MHD_HEADER_KIND, add_field, &request->headers);
    if (parse_number(request->header("content-length")) > largest_payload) {
      return send_response(connection, error_response({400, "EntityTooLarge"}));
    }
    *state = request.release();
    return MHD_YES;
  }
  Request& request = *static_cast<Request*>(*state);
  if (*piece_size > 0) {
    if (*piece_size > largest_payload - request.body.size()) return MHD_NO;  // A chunked body has no length.
    request.body.append(piece, *piece_size);
    *piece_size = 0;
    return MHD_YES;
  }
  return send_response(connection, answer(*static_cast<HttpServer::Handler*>(handler), request));
} catch (const std::bad_alloc&) {
  return MHD_NO;
}

void on_request_end(void* /*unused*/, MHD_Connection* /*connection*/, void** state,
                    MHD_RequestTerminationCode /*reason*/) {
  delete static_cast<Request*>(*state);
}

}  // namespace

std::string Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

std::optional<std::uint64_t> parse_number(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

HttpServer::HttpServer(std::uint16_t port, Handler handler) : handler_(std::move(handler)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD;
  daemon_ = MHD_start_daemon(flags, port, nullptr, nullptr, on_request, &handler_,  //
                             MHD_OPTION_SOCK_ADDR, &address,                        //
                             MHD_OPTION_CONNECTION_LIMIT, most_connections,         //
                             MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds,           //
                             MHD_OPTION_NOTIFY_COMPLETED, on_request_end, nullptr,  //
                             MHD_OPTION_END);
  if (daemon_ == nullptr) throw std::runtime_error("cannot listen on 127.0.0.1:" + std::to_string(port));
}

HttpServer::~HttpServer() { MHD_stop_daemon(daemon_); }
