/* The complete client. */
#define _POSIX_C_SOURCE 200809L
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"

enum { PATIENCE_MS = 120000 };

static const char* endpoint;
static const char* bucket;
static objwire_client* client;
static objwire_call* call;
static const objwire_report* report;

static int readable(int descriptor, int timeout_ms) {
  struct pollfd watched = {descriptor, POLLIN, 0};
  return poll(&watched, 1, timeout_ms) == 1;
}

/* Waits for `call` through its descriptor. The report lasts until the next use. */
static objwire_error* finish(objwire_error* start_error) {
  static objwire_call* previous;
  objwire_call_free(previous);
  previous = NULL;
  if (start_error) return start_error;
  previous = call;
  CHECK(readable(objwire_call_fd(call), PATIENCE_MS));
  objwire_error* error = objwire_call_wait(call, &report);
  CHECK(readable(objwire_call_fd(call), 0));
  return error;
}

static objwire_get_request get_of(const char* key) {
  return (objwire_get_request){sizeof(objwire_get_request), bucket, key, .to = to_landing(SIZE)};
}

static objwire_put_request put_of(const char* key, uint64_t size) {
  return (objwire_put_request){sizeof(objwire_put_request), bucket, key, .from = from_payload(size)};
}

static void check_cause(objwire_error* error, objwire_error_cause cause, int status, const char* code) {
  CHECK(error && error->cause == cause && error->status == status && strcmp(error->code, code) == 0);
  objwire_error_free(error);
}

static void note_progress(void* user, uint64_t done, uint64_t total) { *(int*)user = done == SIZE && total == SIZE; }

static void test_round_trip(void) {
  const objwire_header metadata = {"X-Amz-Meta-Colour", "green"};
  objwire_put_request put = put_of("data", SIZE);
  put.headers = (objwire_headers){&metadata, 1};
  SUCCEEDS(finish(objwire_put(client, &put, NULL, &call)));
  CHECK(report->rdma_bytes == SIZE && report->http_bytes == 0 && report->etag[0] == '"');

  int whole = 0;
  const objwire_call_options options = {sizeof options, PATIENCE_MS, note_progress, &whole};
  objwire_get_request get = get_of("data");
  get.verify = 1;
  SUCCEEDS(finish(objwire_get(client, &get, &options, &call)));
  CHECK(report->rdma_bytes == SIZE && report->verified && whole && memcmp(landing, payload, SIZE) == 0);
  CHECK(strstr(report->rdma_route, "mlx5_1") && !report->fallback_reason[0]);

  get = get_of("data");
  SUCCEEDS(finish(objwire_head(client, &get, NULL, &call)));
  CHECK(report->object_size == SIZE && strcmp(header_value(report->headers, "x-amz-meta-colour"), "green") == 0);
  get.range = &(objwire_range){7, 10};
  SUCCEEDS(objwire_register_buffer(client, &get.to));
  SUCCEEDS(finish(objwire_get(client, &get, NULL, &call)));
  CHECK(report->rdma_bytes == 10 && memcmp(landing, payload + 7, 10) == 0 && landing[10] == 0);
  SUCCEEDS(objwire_deregister_buffer(client, &get.to));
  FAILS(objwire_deregister_buffer(client, &get.to), INVALID_ARGUMENT);
}

static void test_callbacks(void) {
  store source = {payload, SIZE, 0}, sink = {landing, SIZE, 0};
  const objwire_put_request put = {sizeof put, bucket, "streamed", .from.size = SIZE, .read = read_store, &source};
  objwire_get_request get = get_of("streamed");
  get.to.data = NULL;
  get.write = write_store;
  get.user = &sink;
  SUCCEEDS(finish(objwire_put(client, &put, NULL, &call)));
  SUCCEEDS(finish(objwire_get(client, &get, NULL, &call)));
  CHECK(sink.written == SIZE && memcmp(landing, payload, SIZE) == 0);
  source.limit = 1;
  FAILS(finish(objwire_put(client, &put, NULL, &call)), SYSTEM);
  FAILS(finish(objwire_get(client, &get, NULL, &call)), SYSTEM);
}

static void test_listing(void) {
  const objwire_put_request first = put_of("list/a", 5), second = put_of("list/b/c", 1);
  SUCCEEDS(finish(objwire_put(client, &first, NULL, &call)));
  SUCCEEDS(finish(objwire_put(client, &second, NULL, &call)));
  objwire_list_request list = {sizeof list, bucket, "list/", "/", .limit = 1};
  SUCCEEDS(finish(objwire_list(client, &list, NULL, &call)));
  CHECK(report->entry_count == 1 && strcmp(report->entries->key, "list/a") == 0 && report->entries->key_size == 6);
  CHECK(report->entries->size == 5 && report->entries->modified > 0 && report->continuation[0]);
  list.continuation = report->continuation; /* The library copies it before finish() frees it. */
  SUCCEEDS(finish(objwire_list(client, &list, NULL, &call)));
  CHECK(report->common_prefix_count == 1 && strcmp(report->common_prefixes[0], "list/b/") == 0);
  CHECK(report->entry_count == 0 && !report->continuation[0]);

  const objwire_get_request get = get_of("list/a");
  SUCCEEDS(finish(objwire_delete(client, &(objwire_object){bucket, "list/a"}, NULL, &call)));
  check_cause(finish(objwire_get(client, &get, NULL, &call)), OBJWIRE_CAUSE_NO_SUCH_KEY, 404, "NoSuchKey");
}

static void test_small_reads(void) {
  const objwire_object objects[] = {{bucket, "data"}, {bucket, "missing"}};
  const objwire_read reads[] = {{.offset = 1000, .at = 20, .length = 30}, {.at = 50, .length = 1, .object = 1}};
  const objwire_batch_request batch = {sizeof batch, objects, 2, reads, 2, to_landing(100)};
  SUCCEEDS(finish(objwire_read_batch(client, &batch, NULL, &call)));
  CHECK(report->status_count == 2 && report->entry_count == 2);
  CHECK(report->statuses[0] == OBJWIRE_READ_OK && report->statuses[1] == OBJWIRE_READ_NO_OBJECT);
  CHECK(report->entries[0].size == SIZE && report->entries[1].status == 404);
  CHECK(memcmp(landing + 20, payload + 1000, 30) == 0);

  const objwire_queue_config config = {sizeof config, objects, 2, .entries = 16, .block_size = 512};
  const objwire_buffer to = to_landing(100);
  objwire_queue* queue = NULL;
  uint8_t statuses[2] = {0};
  SUCCEEDS(objwire_queue_open(client, &config, &queue));
  SUCCEEDS(objwire_queue_read(queue, reads, 2, &to, statuses));
  CHECK(statuses[0] == OBJWIRE_READ_OK && statuses[1] == OBJWIRE_READ_NO_OBJECT);
  CHECK(memcmp(landing + 20, payload + 1000, 30) == 0);
  FAILS(objwire_queue_read(queue, NULL, 2, &to, statuses), INVALID_ARGUMENT);
  objwire_queue_free(queue);
}

static void test_errors(void) {
  objwire_get_request get = get_of("data");
  get.to.size = 1;
  check_cause(finish(objwire_get(client, &get, NULL, &call)), OBJWIRE_CAUSE_BUFFER_TOO_SMALL, 0, "BufferTooSmall");
  get.to.memory = (objwire_memory)99;
  FAILS(objwire_get(client, &get, NULL, &call), INVALID_ARGUMENT);

  objwire_put_request put = put_of("damaged", 9);
  put.checksum_value = "AAAAAA==";
  check_cause(finish(objwire_put(client, &put, NULL, &call)), OBJWIRE_CAUSE_CHECKSUM_MISMATCH, 400, "BadDigest");
  put.checksum = (objwire_checksum)99;
  FAILS(objwire_put(client, &put, NULL, &call), INVALID_ARGUMENT);

  get = get_of("data");
  objwire_credentials keys = {getenv("AWS_ACCESS_KEY_ID"), "wrong"};
  SUCCEEDS(objwire_client_set_credentials(client, &keys));
  FAILS(finish(objwire_get(client, &get, NULL, &call)), S3);
  keys.secret_key = getenv("AWS_SECRET_ACCESS_KEY");
  SUCCEEDS(objwire_client_set_credentials(client, &keys));
  SUCCEEDS(finish(objwire_get(client, &get, NULL, &call)));
}

static void test_structure_sizes(void) {
  struct {
    objwire_get_request known;
    uint64_t later;
  } larger = {get_of("data"), 0};
  larger.known.struct_size = sizeof larger;
  SUCCEEDS(finish(objwire_get(client, &larger.known, NULL, &call)));
  larger.later = 1;
  FAILS(objwire_get(client, &larger.known, NULL, &call), INVALID_ARGUMENT);

  objwire_get_request smaller = get_of("data");
  smaller.verify = 1;
  smaller.struct_size = offsetof(objwire_get_request, part_number);
  SUCCEEDS(finish(objwire_get(client, &smaller, NULL, &call)));
  CHECK(report->rdma_bytes == SIZE && !report->verified);
  smaller.struct_size = 0;
  FAILS(objwire_get(client, &smaller, NULL, &call), INVALID_ARGUMENT);
}

static void test_null_arguments(void) {
  objwire_get_request get = get_of("data");
  FAILS(objwire_client_create(NULL, NULL), INVALID_ARGUMENT);
  FAILS(objwire_client_set_credentials(client, &(objwire_credentials){0}), INVALID_ARGUMENT);
  FAILS(objwire_register_buffer(client, NULL), INVALID_ARGUMENT);
  FAILS(objwire_deregister_buffer(NULL, &get.to), INVALID_ARGUMENT);
  FAILS(objwire_get(NULL, &get, NULL, &call), INVALID_ARGUMENT);
  FAILS(objwire_get(client, &get, NULL, NULL), INVALID_ARGUMENT);
  FAILS(objwire_put(client, NULL, NULL, &call), INVALID_ARGUMENT);
  FAILS(objwire_head(client, NULL, NULL, &call), INVALID_ARGUMENT);
  FAILS(objwire_list(client, NULL, NULL, &call), INVALID_ARGUMENT);
  FAILS(objwire_delete(client, NULL, NULL, &call), INVALID_ARGUMENT);
  FAILS(objwire_read_batch(client, NULL, NULL, &call), INVALID_ARGUMENT);
  FAILS(objwire_queue_open(client, NULL, NULL), INVALID_ARGUMENT);
  FAILS(objwire_queue_read(NULL, NULL, 0, NULL, NULL), INVALID_ARGUMENT);
  FAILS(objwire_call_wait(NULL, NULL), INVALID_ARGUMENT);
  get.key = NULL;
  FAILS(finish(objwire_get(client, &get, NULL, &call)), INVALID_ARGUMENT);
  get.headers.count = 1;
  FAILS(objwire_get(client, &get, NULL, &call), INVALID_ARGUMENT);
  CHECK(objwire_call_fd(NULL) == -1);
  objwire_call_cancel(NULL);
  objwire_call_free(NULL);
  objwire_queue_free(NULL);
  objwire_client_free(NULL);
}

/* A socket that listens, and never answers. */
static void test_stopping(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t length = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, (struct sockaddr*)&address, length) == 0 && listen(listener, 16) == 0);
  CHECK(getsockname(listener, (struct sockaddr*)&address, &length) == 0);
  char url[64];
  snprintf(url, sizeof url, "http://127.0.0.1:%d", ntohs(address.sin_port));
  const objwire_client_config config = {sizeof config,
                                        url,
                                        .credentials = &(objwire_credentials){"a", "b"},
                                        .timeout_ms = PATIENCE_MS,
                                        .max_calls = 1,
                                        .flags = OBJWIRE_CLIENT_CORE_ONLY};
  objwire_client* waiting = NULL;
  SUCCEEDS(objwire_client_create(&config, &waiting));

  const objwire_get_request get = get_of("data");
  objwire_call* second = NULL;
  SUCCEEDS(objwire_get(waiting, &get, NULL, &call));
  CHECK(readable(listener, PATIENCE_MS) && !readable(objwire_call_fd(call), 0));
  FAILS(objwire_get(waiting, &get, NULL, &second), BUSY);
  objwire_call_cancel(call);
  FAILS(finish(NULL), CANCELLED);
  FAILS(finish(objwire_get(waiting, &get, &(objwire_call_options){sizeof(objwire_call_options), 50}, &call)),
        TIMED_OUT);
  SUCCEEDS(objwire_get(waiting, &get, NULL, &call));
  objwire_call_free(call);
  SUCCEEDS(objwire_get(waiting, &get, NULL, &call));
  objwire_client_free(waiting);
  FAILS(finish(NULL), CANCELLED);
  close(listener);
}

static void count_line(void* user, const char* line) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  *(int*)user += strstr(line, "streamed") != NULL;
  pthread_mutex_unlock(&mutex);
}

void test_client(const char* url, const char* bucket_name) {
  int lines = 0;
  endpoint = url;
  bucket = bucket_name;
  const objwire_rdma_config rdma = {sizeof rdma, (const char*[]){"mlx5_1"}, 1};
  objwire_client_config config = {sizeof config, endpoint, .rdma = &rdma, count_line, &lines, .flags = 1U << 31};
  FAILS(objwire_client_create(&config, &client), INVALID_ARGUMENT);
  config.flags = OBJWIRE_CLIENT_NO_FALLBACK;
  SUCCEEDS(objwire_client_create(&config, &client));
  test_round_trip();
  test_callbacks();
  test_listing();
  test_small_reads();
  test_errors();
  test_structure_sizes();
  test_null_arguments();
  test_stopping();
  objwire_client_free(client);
  CHECK(lines >= 2);
}
