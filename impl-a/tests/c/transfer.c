/* Both halves of the transfer layer, with no HTTP between them. */
#include "check.h"

static objwire_transfer_client* client;
static objwire_transfer_server* server;
static objwire_offer* offer;
static objwire_answer* answer;
static const objwire_conclusion* conclusion;

static objwire_outcome hand_back(void) {
  SUCCEEDS(objwire_offer_finish(offer, answer->status, answer->headers, &conclusion));
  objwire_answer_free(answer);
  return conclusion->outcome;
}

static void test_get(void) {
  store source = {payload, SIZE, 0};
  const objwire_range range = {5, SIZE - 10};
  const objwire_buffer to = to_landing(SIZE);
  uint64_t size = 0;
  char address[OBJWIRE_ADDRESS_SIZE];
  SUCCEEDS(objwire_offer_get(client, &to, &range, &offer));
  CHECK(objwire_inspect_token(objwire_offer_headers(offer), &size, address));
  CHECK(size == range.length && strcmp(address, "127.0.0.1") == 0);
  SUCCEEDS(objwire_serve_get(server, objwire_offer_headers(offer), SIZE, &range, read_store, &source, &answer));
  CHECK(answer->kind == OBJWIRE_ANSWER_RDMA && answer->status == 206);
  CHECK(hand_back() == OBJWIRE_OUTCOME_DONE && conclusion->bytes == range.length && conclusion->object_size == SIZE);
  CHECK(memcmp(landing, payload + 5, range.length) == 0 && landing[range.length] == 0);
  FAILS(objwire_offer_finish(offer, 200, (objwire_headers){0}, &conclusion), INVALID_ARGUMENT);
  objwire_offer_free(offer);
}

static void test_put(void) {
  store sink = {to_landing(SIZE).data, SIZE, 0};
  const objwire_buffer from = from_payload(SIZE);
  char checksum[OBJWIRE_BASE64_SIZE];
  SUCCEEDS(objwire_compute_checksum(&from, OBJWIRE_CHECKSUM_SHA256, checksum));
  SUCCEEDS(objwire_offer_put(client, &from, OBJWIRE_CHECKSUM_SHA256, &offer));
  SUCCEEDS(objwire_serve_put(server, objwire_offer_headers(offer), write_store, &sink, &answer));
  CHECK(strlen(checksum) == 44 && strcmp(header_value(answer->headers, "x-amz-checksum-sha256"), checksum) == 0);
  CHECK(hand_back() == OBJWIRE_OUTCOME_DONE && sink.written == SIZE && memcmp(landing, payload, SIZE) == 0);
  objwire_offer_free(offer);

  /* The buffer changes after its checksum has been computed. */
  SUCCEEDS(objwire_offer_put(client, &from, OBJWIRE_CHECKSUM_CRC32C, &offer));
  ++payload[0];
  sink.written = 0;
  SUCCEEDS(objwire_serve_put(server, objwire_offer_headers(offer), write_store, &sink, &answer));
  CHECK(answer->kind == OBJWIRE_ANSWER_ERROR && answer->status == 400 && strstr(answer->body, "BadDigest"));
  CHECK(hand_back() != OBJWIRE_OUTCOME_DONE && conclusion->reason[0]);
  objwire_offer_free(offer);
}

static void test_other_outcomes(void) {
  store source = {payload, SIZE, 0};
  const objwire_buffer to = to_landing(10);
  SUCCEEDS(objwire_offer_get(client, &to, NULL, &offer));
  SUCCEEDS(objwire_offer_finish(offer, 404, (objwire_headers){0}, &conclusion));
  CHECK(conclusion->outcome == OBJWIRE_OUTCOME_REFUSED);
  objwire_offer_free(offer);

  SUCCEEDS(objwire_offer_get(client, &to, NULL, &offer));
  SUCCEEDS(objwire_serve_get(server, objwire_offer_headers(offer), 11, NULL, read_store, &source, &answer));
  CHECK(answer->kind == OBJWIRE_ANSWER_HTTP && answer->reason[0]);
  answer->status = 200;
  CHECK(hand_back() == OBJWIRE_OUTCOME_READ_BODY);
  objwire_offer_free(offer);

  /* A server that fails gets another token, and that reaches nothing once the offer has been freed. */
  source.limit = 0;
  SUCCEEDS(objwire_offer_get(client, &to, NULL, &offer));
  SUCCEEDS(objwire_serve_get(server, objwire_offer_headers(offer), 10, NULL, read_store, &source, &answer));
  CHECK(answer->status == 500 && hand_back() == OBJWIRE_OUTCOME_SEND_AGAIN);
  char token[256];
  snprintf(token, sizeof token, "%s", header_value(objwire_offer_headers(offer), "x-amz-rdma-token"));
  objwire_offer_free(offer);
  source.limit = SIZE;
  const objwire_headers late = {&(objwire_header){"X-Amz-Rdma-Token", token}, 1};
  SUCCEEDS(objwire_serve_get(server, late, 10, NULL, read_store, &source, &answer));
  CHECK(answer->kind == OBJWIRE_ANSWER_ERROR && landing[0] == 0);
  objwire_answer_free(answer);
}

static void test_null_arguments(void) {
  const objwire_headers none = {0};
  const objwire_buffer from = from_payload(1);
  char checksum[OBJWIRE_BASE64_SIZE];
  FAILS(objwire_transfer_client_create(NULL, NULL), INVALID_ARGUMENT);
  FAILS(objwire_transfer_server_create(NULL, NULL), INVALID_ARGUMENT);
  FAILS(objwire_offer_get(client, NULL, NULL, &offer), INVALID_ARGUMENT);
  FAILS(objwire_offer_put(NULL, &from, OBJWIRE_CHECKSUM_NONE, &offer), INVALID_ARGUMENT);
  FAILS(objwire_offer_finish(NULL, 200, none, &conclusion), INVALID_ARGUMENT);
  FAILS(objwire_compute_checksum(NULL, OBJWIRE_CHECKSUM_MD5, checksum), INVALID_ARGUMENT);
  FAILS(objwire_compute_checksum(&from, OBJWIRE_CHECKSUM_NONE, checksum), INVALID_ARGUMENT);
  FAILS(objwire_serve_get(server, none, 1, NULL, NULL, NULL, &answer), INVALID_ARGUMENT);
  FAILS(objwire_serve_put(server, none, write_store, NULL, NULL), INVALID_ARGUMENT);
  CHECK(objwire_offer_headers(NULL).count == 0 && !objwire_inspect_token(none, NULL, NULL));
  objwire_offer_free(NULL);
  objwire_answer_free(NULL);
  objwire_transfer_client_free(NULL);
  objwire_transfer_server_free(NULL);
}

void test_transfer(void) {
  const objwire_transfer_server_config config = {sizeof config, .staging_memory = 8 << 20};
  const objwire_buffer from = from_payload(1);
  SUCCEEDS(objwire_transfer_client_create(NULL, &client));
  SUCCEEDS(objwire_transfer_server_create(&config, &server));
  FAILS(objwire_offer_put(client, &from, OBJWIRE_CHECKSUM_NONE, &offer), DECLINED);
  test_get();
  test_put();
  test_other_outcomes();
  test_null_arguments();

  /* An offer may outlive its client. */
  SUCCEEDS(objwire_offer_get(client, &from, NULL, &offer));
  objwire_transfer_client_free(client);
  objwire_offer_free(offer);
  objwire_transfer_server_free(server);
}
