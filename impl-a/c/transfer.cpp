// The transfer layer's part of objwire/objwire.h.
#include "objwire/transfer.hpp"

#include "c/boundary.hpp"

using namespace objwire;

// NOLINTBEGIN(readability-identifier-naming): the names are C's
struct objwire_transfer_client {
  transfer::Client client;
};

struct objwire_offer {
  explicit objwire_offer(transfer::Offer made) : offer(std::move(made)), headers(offer.headers()) {}

  transfer::Offer offer;
  c::HeadersView headers;
  std::string reason;
  objwire_conclusion conclusion{};
};

struct objwire_transfer_server {
  transfer::Server server;
};
// NOLINTEND(readability-identifier-naming)

namespace {

using c::guard;
using c::require;
using c::whole;

static_assert(static_cast<int>(transfer::Outcome::refused) == OBJWIRE_OUTCOME_REFUSED);
static_assert(static_cast<int>(transfer::Answer::Kind::error) == OBJWIRE_ANSWER_ERROR);

struct OwnedAnswer : objwire_answer {
  explicit OwnedAnswer(transfer::Answer made) : objwire_answer{}, answer(std::move(made)), view(answer.headers) {
    kind = static_cast<objwire_answer_kind>(answer.kind);
    status = answer.status;
    headers = view.get();
    body = answer.body.c_str();
    reason = answer.reason.c_str();
  }

  transfer::Answer answer;
  c::HeadersView view;
};

}  // namespace

objwire_error* objwire_transfer_client_create(const objwire_transfer_client_config* config,
                                              objwire_transfer_client** client) {
  return guard([&]() -> Result<void> {
    TRY(require(client));
    const objwire_transfer_client_config from = TRY(whole(config));
    if (from.flags != 0 && from.flags != OBJWIRE_CLIENT_ASSUME_SUPPORT) {
      return fail(ErrorKind::invalid_argument, "the only flag of a transfer client is OBJWIRE_CLIENT_ASSUME_SUPPORT");
    }
    const RdmaConfig rdma = TRY(c::import_rdma(from.rdma));
    transfer::Client made = TRY(transfer::Client::create({rdma, from.flags != 0}));
    *client = new objwire_transfer_client{std::move(made)};
    return {};
  });
}

void objwire_transfer_client_free(objwire_transfer_client* client) { delete client; }

objwire_error* objwire_offer_get(objwire_transfer_client* client, const objwire_buffer* to, const objwire_range* range,
                                 objwire_offer** offer) {
  return guard([&]() -> Result<void> {
    TRY(require(client, to, offer));
    const Buffer buffer = TRY(c::import_buffer(*to));
    transfer::Offer made = TRY(client->client.offer_get(buffer, c::import_range(range)));
    *offer = new objwire_offer(std::move(made));
    return {};
  });
}

objwire_error* objwire_offer_put(objwire_transfer_client* client, const objwire_buffer* from, objwire_checksum checksum,
                                 objwire_offer** offer) {
  return guard([&]() -> Result<void> {
    TRY(require(client, from, offer));
    const Buffer buffer = TRY(c::import_buffer(*from));
    const Checksum kind = TRY(c::import_checksum(checksum));
    transfer::Offer made = TRY(client->client.offer_put(buffer, kind));
    *offer = new objwire_offer(std::move(made));
    return {};
  });
}

objwire_headers objwire_offer_headers(const objwire_offer* offer) {
  return offer ? offer->headers.get() : objwire_headers{};
}

objwire_error* objwire_offer_finish(objwire_offer* offer, int status, objwire_headers response,
                                    const objwire_conclusion** conclusion) {
  return guard([&]() -> Result<void> {
    TRY(require(offer, conclusion));
    const Headers headers = TRY(c::import_headers(response));
    offer->headers = {};
    const transfer::Conclusion own = TRY(offer->offer.finish(status, headers));
    offer->headers = c::HeadersView(offer->offer.headers());
    offer->reason = own.reason;
    offer->conclusion = {static_cast<objwire_outcome>(own.outcome), own.bytes, own.object_size, offer->reason.c_str()};
    *conclusion = &offer->conclusion;
    return {};
  });
}

void objwire_offer_free(objwire_offer* offer) { delete offer; }

objwire_error* objwire_compute_checksum(const objwire_buffer* buffer, objwire_checksum checksum,
                                        char base64[OBJWIRE_BASE64_SIZE]) {
  return guard([&]() -> Result<void> {
    TRY(require(buffer, base64));
    const Buffer bytes = TRY(c::import_buffer(*buffer));
    const Checksum kind = TRY(c::import_checksum(checksum));
    const std::string value = TRY(transfer::compute_checksum(bytes, kind));
    base64[value.copy(base64, OBJWIRE_BASE64_SIZE - 1)] = '\0';
    return {};
  });
}

objwire_error* objwire_transfer_server_create(const objwire_transfer_server_config* config,
                                              objwire_transfer_server** server) {
  return guard([&]() -> Result<void> {
    TRY(require(server));
    const objwire_transfer_server_config from = TRY(whole(config));
    transfer::ServerConfig own;
    own.rdma = TRY(c::import_rdma(from.rdma));
    if (from.staging_memory != 0) own.staging_memory = from.staging_memory;
    transfer::Server made = TRY(transfer::Server::create(own));
    *server = new objwire_transfer_server{std::move(made)};
    return {};
  });
}

void objwire_transfer_server_free(objwire_transfer_server* server) { delete server; }

int objwire_inspect_token(objwire_headers request, uint64_t* size, char address[OBJWIRE_ADDRESS_SIZE]) {
  std::optional<transfer::TokenInfo> token;
  objwire_error_free(guard([&]() -> Result<void> {
    token = transfer::Server::inspect(TRY(c::import_headers(request)));
    return {};
  }));
  if (!token) return 0;
  if (size) *size = token->size;
  if (address) address[token->address.copy(address, OBJWIRE_ADDRESS_SIZE - 1)] = '\0';
  return 1;
}

objwire_error* objwire_serve_get(objwire_transfer_server* server, objwire_headers request, uint64_t object_size,
                                 const objwire_range* range, objwire_reader read, void* user, objwire_answer** answer) {
  return guard([&]() -> Result<void> {
    TRY(require(server, read, answer));
    const Headers headers = TRY(c::import_headers(request));
    *answer = new OwnedAnswer(
        server->server.get(headers, {object_size, c::import_range(range), c::import_reader(read, user)}));
    return {};
  });
}

objwire_error* objwire_serve_put(objwire_transfer_server* server, objwire_headers request, objwire_writer write,
                                 void* user, objwire_answer** answer) {
  return guard([&]() -> Result<void> {
    TRY(require(server, write, answer));
    const Headers headers = TRY(c::import_headers(request));
    *answer = new OwnedAnswer(server->server.put(headers, c::import_writer(write, user)));
    return {};
  });
}

void objwire_answer_free(objwire_answer* answer) { delete static_cast<OwnedAnswer*>(answer); }
