#include "rdma.hpp"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <regex>
#include <stdexcept>

#include "http.hpp"

/// The library wants the window's address and size as arguments, so the server reads those two fields of the token.
/// It checks the others too, because the library gives the same error for a bad token as for a dead path.
struct Rdma::Window {
  std::string token;
  std::uint64_t address;
  std::uint64_t size;

  static std::optional<Window> parse(const std::string& header, bool ipv4) {
    constexpr std::size_t token_length = 81;
    static const std::regex shape("[0-9a-f]{16}(:[0-9a-f]{8}){2}:[0-9a-f]{4}:[0-9a-f]{6}:1:[0-9a-f]{32}");
    if (!std::regex_match(header.substr(0, token_length), shape)) return std::nullopt;
    if ((header.compare(token_length - 32, 24, "00000000000000000000ffff") == 0) != ipv4) return std::nullopt;
    const std::string address_digits = header.substr(0, 16);
    const std::string size_digits = header.substr(17, 8);
    // Some clients repeat the address and the size after the token (TOK-3).
    const std::string rest = header.substr(token_length);
    if (!rest.empty() && rest != ":" + address_digits + ":00000000" + size_digits) return std::nullopt;

    const auto address = parse_number(address_digits, 16);
    const auto size = parse_number(size_digits, 16);
    // The library takes no window at address 0.
    if (!address || !size || *address == 0 || *size > UINT64_MAX - *address) return std::nullopt;
    return Window{header.substr(0, token_length), *address, *size};
  }
};

Rdma::Rdma(const char* ip) : server_(ip, 0, CUOBJ_PROTO_RDMA_DC_V1), ipv4_(std::strchr(ip, ':') == nullptr) {
  if (!server_.isConnected()) throw std::runtime_error(std::string("cannot start an RDMA session on ") + ip);
}

bool Rdma::write(const std::string& key, const std::string& token, std::string_view payload) {
  const auto window = Window::parse(token, ipv4_);
  // The library moves no empty payload, and a payload is never cut to fit the window (PLC-6).
  if (!window || payload.empty() || payload.size() > window->size) return false;
  transfer(CUOBJ_GET, key, *window, const_cast<char*>(payload.data()), payload.size());
  return true;
}

std::optional<std::string> Rdma::read(const std::string& key, const std::string& token) {
  const auto window = Window::parse(token, ipv4_);
  if (!window || window->size == 0 || window->size > largest_payload) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> memory(static_cast<char*>(server_.allocHostBuffer(window->size)),
                                                      std::free);
  if (!memory) throw S3Error{503, "SlowDown"};
  transfer(CUOBJ_PUT, key, *window, memory.get(), window->size);
  return std::string(memory.get(), window->size);
}

void Rdma::transfer(cuObjOpType_t operation, const std::string& key, const Window& window, char* memory,
                    std::size_t size) {
  // Registering for each transfer keeps this example short. A fast server registers a pool once.
  rdma_buffer* const buffer = server_.registerBuffer(memory, size);
  if (buffer == nullptr) throw S3Error{503, "SlowDown"};
  // A failure stops the whole channel, so each transfer has one to itself (CON-2).
  const std::uint16_t channel = server_.allocateChannelId();
  if (channel == INVALID_CHANNEL_ID) {
    server_.deRegisterBuffer(buffer);
    throw S3Error{503, "SlowDown"};  // CON-5
  }

  const ssize_t moved = operation == CUOBJ_GET
                            ? server_.handleGetObject(key, buffer, window.address, size, window.token, channel)
                            : server_.handlePutObject(key, buffer, window.address, size, window.token, channel);
  server_.freeChannelId(channel);
  server_.deRegisterBuffer(buffer);

  // A WRITE that failed may still take effect, so the answer has to be an error and not a decline (ORD-4). An error
  // also makes a client whose card cannot be reached try its other cards (PATH-5).
  if (moved != static_cast<ssize_t>(size)) throw S3Error{500, "RDMATransferFailed"};
}
