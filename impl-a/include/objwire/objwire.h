/* objwire's C interface: a complete S3 client, and the transfer layer for programs that have their own HTTP.
 * It is C99. Link with `pkg-config --cflags --libs objwire`. The C++ headers beside this one explain each feature more.
 *
 * Errors: a function that can fail returns NULL on success, and otherwise an error for objwire_error_free().
 *
 * Structures that you fill in start with `struct_size`. Zero the structure, and set that field to its sizeof. A zero or
 * NULL field means the default, and later releases add fields only at the end. The library copies what it needs before
 * it returns, apart from buffers and `user` pointers. Structures that the library fills in can also grow, so use them
 * only through the pointers that it gives you.
 *
 * Threads: any thread may use a client, a call, a queue or a transfer client or server, many at once, but none while
 * it is being freed. Each function that frees something accepts NULL. After fork(), the child uses none of them.
 */
#ifndef OBJWIRE_OBJWIRE_H
#define OBJWIRE_OBJWIRE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this header is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". */
const char* objwire_version(void);

/* ---- Errors ---- */

typedef enum objwire_error_kind {
  OBJWIRE_ERROR_INVALID_ARGUMENT = 1,
  OBJWIRE_ERROR_S3,       /* The server's answer: see `status` and `code`. */
  OBJWIRE_ERROR_DECLINED, /* The payload cannot go by RDMA. */
  OBJWIRE_ERROR_CANCELLED,
  OBJWIRE_ERROR_TIMED_OUT,
  OBJWIRE_ERROR_NETWORK,
  OBJWIRE_ERROR_RDMA,
  OBJWIRE_ERROR_PROTOCOL, /* The peer broke the protocol, or data was damaged. */
  OBJWIRE_ERROR_BUSY,
  OBJWIRE_ERROR_SYSTEM
} objwire_error_kind;

/* Later releases may add more. */
typedef enum objwire_error_cause {
  OBJWIRE_CAUSE_OTHER,
  OBJWIRE_CAUSE_NO_SUCH_BUCKET,
  OBJWIRE_CAUSE_NO_SUCH_KEY,
  OBJWIRE_CAUSE_NO_SUCH_UPLOAD,
  OBJWIRE_CAUSE_ACCESS_DENIED,
  OBJWIRE_CAUSE_NOT_MODIFIED,
  OBJWIRE_CAUSE_PRECONDITION_FAILED,
  OBJWIRE_CAUSE_INVALID_RANGE,
  OBJWIRE_CAUSE_INVALID_PART,
  OBJWIRE_CAUSE_BUCKET_EXISTS,
  OBJWIRE_CAUSE_THROTTLED,
  OBJWIRE_CAUSE_UNAVAILABLE,
  OBJWIRE_CAUSE_CHECKSUM_MISMATCH,
  OBJWIRE_CAUSE_BUFFER_TOO_SMALL,
  OBJWIRE_CAUSE_DISK_FULL,
  OBJWIRE_CAUSE_QUEUE_EXPIRED
} objwire_error_cause;

typedef struct objwire_error {
  objwire_error_kind kind;
  objwire_error_cause cause;
  int status;          /* The HTTP status, or 0. */
  const char* code;    /* Such as "NoSuchKey", or empty. */
  const char* message; /* For a person. */
} objwire_error;

void objwire_error_free(objwire_error* error);

/* ---- Values. These structures never grow. ---- */

typedef enum objwire_memory { OBJWIRE_MEMORY_HOST, OBJWIRE_MEMORY_CUDA } objwire_memory;

typedef struct objwire_buffer {
  void* data;
  uint64_t size;
  objwire_memory memory;
} objwire_buffer;

typedef struct objwire_header {
  const char* name;
  const char* value;
} objwire_header;

typedef struct objwire_headers {
  const objwire_header* items;
  size_t count;
} objwire_headers;

typedef struct objwire_range {
  uint64_t offset;
  uint64_t length;
} objwire_range;

typedef struct objwire_credentials {
  const char* access_key;
  const char* secret_key;
  const char* session_token;
} objwire_credentials;

typedef enum objwire_checksum {
  OBJWIRE_CHECKSUM_CRC32C,
  OBJWIRE_CHECKSUM_CRC32,
  OBJWIRE_CHECKSUM_CRC64NVME,
  OBJWIRE_CHECKSUM_SHA1,
  OBJWIRE_CHECKSUM_SHA256,
  OBJWIRE_CHECKSUM_MD5,
  OBJWIRE_CHECKSUM_NONE
} objwire_checksum;

/* An object to read small pieces of. The last two fields may be NULL. */
typedef struct objwire_object {
  const char* bucket;
  const char* key;
  const char* version_id;
  const char* if_match;
} objwire_object;

typedef struct objwire_read {
  uint64_t offset; /* In the object. */
  uint64_t at;     /* In the buffer. */
  uint32_t length; /* From 1 byte to 1 MiB. */
  uint32_t object; /* An index of the request's objects. */
} objwire_read;

/* The status of a small read is one byte, with one of these values. */
enum {
  OBJWIRE_READ_OK = 1,
  OBJWIRE_READ_INVALID,
  OBJWIRE_READ_NO_OBJECT,
  OBJWIRE_READ_OUT_OF_RANGE,
  OBJWIRE_READ_CHANGED,
  OBJWIRE_READ_FAILED
};

/* An entry of a listing, or an object of a batch. */
typedef struct objwire_entry {
  const char* key; /* Empty in a batch. */
  size_t key_size; /* A server can list a key that has a zero byte. */
  const char* etag;
  uint64_t size;
  int64_t modified; /* In seconds since 1970; 0 in a batch. */
  int status;       /* In a batch: 200 if the object is readable, or 0 if no read needed it. */
} objwire_entry;

/* Both return 0, or else fail the transfer. A reader fills `to`. A writer gets the bytes in order. */
typedef int (*objwire_reader)(void* user, uint64_t offset, void* to, size_t size);
typedef int (*objwire_writer)(void* user, const void* from, size_t size);

typedef struct objwire_rdma_config {
  size_t struct_size;
  const char* const* devices; /* Best first. With none, every device is used. */
  size_t device_count;
  const uint64_t* dc_key;   /* 0xffeeddcc by default. */
  const uint8_t* gid_index; /* By default RoCE v2, with IPv4 first. */
  uint16_t pkey_index;
  uint8_t port; /* 1 by default. */
  uint8_t traffic_class;
  uint8_t service_level;
  uint8_t disabled; /* Use HTTP alone. */
  uint8_t no_dc;
  uint8_t reserved; /* 0. */
} objwire_rdma_config;

/* ---- The client ---- */

typedef struct objwire_client objwire_client;
typedef struct objwire_call objwire_call;
typedef struct objwire_queue objwire_queue;

/* The endpoint, the region, the credentials and the number of attempts default to AWS's variables and files. No
 * metadata service is asked. */
typedef struct objwire_client_config {
  size_t struct_size;
  const char* endpoint; /* Such as "http://127.0.0.1:9000". */
  const char* region;
  const char* profile;
  const objwire_credentials* credentials;
  const char* ca_file;
  const objwire_rdma_config* rdma;
  void (*log)(void* user, const char* line); /* It is called from many threads at once. */
  void* user;
  uint64_t part_size;    /* 256 MiB by default. */
  uint32_t timeout_ms;   /* How long the server may be silent; 30 seconds by default. */
  uint32_t max_attempts; /* 5 by default. */
  uint32_t parallel;     /* Ranges or parts of a call at once, over all devices. By default 4 for a buffer, on one. */
  uint32_t max_calls;    /* 256 by default. */
  uint32_t flags;
  uint32_t reserved; /* 0. */
} objwire_client_config;

enum {
  OBJWIRE_CLIENT_NO_FALLBACK = 1,    /* Fail rather than move a payload over HTTP. */
  OBJWIRE_CLIENT_ASSUME_SUPPORT = 2, /* Send a token with a PUT before the server has shown that it knows them. */
  OBJWIRE_CLIENT_VIRTUAL_HOST = 4,   /* Name the bucket in the host, and not in the path. */
  OBJWIRE_CLIENT_CORE_ONLY = 8       /* Use no extension. */
};

objwire_error* objwire_client_create(const objwire_client_config* config, objwire_client** client);
/* Cancels the client's calls, waits for them, and closes its queues. Those handles still have to be freed. */
void objwire_client_free(objwire_client* client);
/* Later requests are signed with these. */
objwire_error* objwire_client_set_credentials(objwire_client* client, const objwire_credentials* credentials);
/* Makes a standing registration, which spares the calls inside it their own. Its pages stay mapped until it ends. */
objwire_error* objwire_register_buffer(objwire_client* client, const objwire_buffer* buffer);
objwire_error* objwire_deregister_buffer(objwire_client* client, const objwire_buffer* buffer);

/* What any call can have. Its callback, and a request's, run on the call's own thread. */
typedef struct objwire_call_options {
  size_t struct_size;
  uint64_t deadline_ms; /* For the whole call. */
  void (*progress)(void* user, uint64_t done, uint64_t total);
  void* user;
} objwire_call_options;

typedef struct objwire_get_request {
  size_t struct_size;
  const char* bucket;
  const char* key;
  const char* version_id;
  objwire_headers headers;
  const objwire_range* range;
  objwire_buffer to;
  objwire_writer write; /* In place of a buffer. */
  void* user;
  uint32_t part_number;
  uint32_t verify; /* Compare a whole object with its stored checksum. */
} objwire_get_request;

typedef struct objwire_put_request {
  size_t struct_size;
  const char* bucket;
  const char* key;
  objwire_headers headers;
  objwire_buffer from;
  objwire_reader read; /* In place of `from.data`. The size is still `from.size`. */
  void* user;
  const char* checksum_value; /* In base64, if the caller has computed it. */
  objwire_checksum checksum;
  uint32_t reserved; /* 0. */
} objwire_put_request;

typedef struct objwire_list_request {
  size_t struct_size;
  const char* bucket;
  const char* prefix;
  const char* delimiter;
  const char* continuation; /* From the page before. */
  uint64_t limit;           /* 1,000 by default, which is also the most. */
} objwire_list_request;

typedef struct objwire_batch_request {
  size_t struct_size;
  const objwire_object* objects; /* At most 256. */
  size_t object_count;
  const objwire_read* reads;
  size_t read_count;
  objwire_buffer to;
} objwire_batch_request;

/* Each of these starts a call, and returns at once. `options` may be NULL. The call owns its buffer until it ends. */
objwire_error* objwire_get(objwire_client* client, const objwire_get_request* request,
                           const objwire_call_options* options, objwire_call** call);
objwire_error* objwire_put(objwire_client* client, const objwire_put_request* request,
                           const objwire_call_options* options, objwire_call** call);
/* It uses the request's bucket, key, version and headers. */
objwire_error* objwire_head(objwire_client* client, const objwire_get_request* request,
                            const objwire_call_options* options, objwire_call** call);
objwire_error* objwire_list(objwire_client* client, const objwire_list_request* request,
                            const objwire_call_options* options, objwire_call** call);
objwire_error* objwire_delete(objwire_client* client, const objwire_object* object, const objwire_call_options* options,
                              objwire_call** call);
objwire_error* objwire_read_batch(objwire_client* client, const objwire_batch_request* request,
                                  const objwire_call_options* options, objwire_call** call);

/* What a call that succeeded did. A string that does not apply is empty. */
typedef struct objwire_report {
  uint64_t rdma_bytes;
  uint64_t http_bytes;
  uint64_t object_size;
  const char* etag;
  objwire_headers headers;
  const char* rdma_route;       /* For a person. */
  const char* fallback_reason;  /* For a person: why any bytes went over HTTP. */
  const objwire_entry* entries; /* The objects of a listing or a batch. */
  size_t entry_count;
  const char* const* common_prefixes;
  size_t common_prefix_count;
  const char* continuation; /* Empty on a listing's last page. */
  const uint8_t* statuses;  /* One for each read of a batch. */
  size_t status_count;
  int verified; /* Whether a GET's bytes were compared with a stored checksum. */
} objwire_report;

/* It becomes readable when the call has ended, and stays so. Poll it, but do not read or close it. */
int objwire_call_fd(const objwire_call* call);
/* Waits for the call to end. No late packet can then reach its buffer. The report lasts until the call is freed, and
 * `report` may be NULL. */
objwire_error* objwire_call_wait(objwire_call* call, const objwire_report** report);
/* Asks the call to stop, and returns at once. It still ends by itself, perhaps with success. */
void objwire_call_cancel(objwire_call* call);
/* Cancels the call if it is running, and waits for it. */
void objwire_call_free(objwire_call* call);

/* A queue serves small reads through host memory, with no request for each. It has no fallback. */
typedef struct objwire_queue_config {
  size_t struct_size;
  const objwire_object* objects;
  size_t object_count;
  uint32_t rings;        /* 1 by default. */
  uint32_t entries;      /* The blocks in flight on each ring; 1,024 by default. */
  uint32_t block_size;   /* 4,096 by default. */
  uint32_t cache_blocks; /* None by default. */
  uint32_t lifetime_ms;  /* An hour by default. */
  uint32_t timeout_ms;   /* The client's by default. */
} objwire_queue_config;

objwire_error* objwire_queue_open(objwire_client* client, const objwire_queue_config* config, objwire_queue** queue);
/* Waits for the reads, and writes one status for each. */
objwire_error* objwire_queue_read(objwire_queue* queue, const objwire_read* reads, size_t count,
                                  const objwire_buffer* to, uint8_t* statuses);
void objwire_queue_free(objwire_queue* queue);

/* ---- The transfer layer, for a client with its own HTTP ---- */

typedef struct objwire_transfer_client objwire_transfer_client;
typedef struct objwire_offer objwire_offer;

typedef struct objwire_transfer_client_config {
  size_t struct_size;
  const objwire_rdma_config* rdma;
  uint64_t flags; /* OBJWIRE_CLIENT_ASSUME_SUPPORT, or 0. */
} objwire_transfer_client_config;

/* One for each endpoint. `config` may be NULL. Its offers may outlive it. */
objwire_error* objwire_transfer_client_create(const objwire_transfer_client_config* config,
                                              objwire_transfer_client** client);
void objwire_transfer_client_free(objwire_transfer_client* client);

/* These fail as OBJWIRE_ERROR_DECLINED if the request should simply go over HTTP. `range` is the request's Range
 * header, or NULL. A PUT is declined until the endpoint has answered a GET's offer, unless support is assumed. */
objwire_error* objwire_offer_get(objwire_transfer_client* client, const objwire_buffer* to, const objwire_range* range,
                                 objwire_offer** offer);
objwire_error* objwire_offer_put(objwire_transfer_client* client, const objwire_buffer* from, objwire_checksum checksum,
                                 objwire_offer** offer);
/* Add these to the request, and sign them. They last until the offer is finished or freed. A PUT goes with an empty
 * body and no checksum of the caller's. Do not let the HTTP library send the request again by itself. */
objwire_headers objwire_offer_headers(const objwire_offer* offer);

typedef enum objwire_outcome {
  OBJWIRE_OUTCOME_DONE,       /* RDMA has carried the whole payload. */
  OBJWIRE_OUTCOME_READ_BODY,  /* The GET was declined, and the response's body has the bytes. */
  OBJWIRE_OUTCOME_SEND_AGAIN, /* Send the request again, with the offer's new headers. */
  OBJWIRE_OUTCOME_USE_HTTP,   /* Send the request again without the offer's headers. */
  OBJWIRE_OUTCOME_REFUSED     /* The response is an S3 error. */
} objwire_outcome;

typedef struct objwire_conclusion {
  objwire_outcome outcome;
  uint64_t bytes;
  uint64_t object_size;
  const char* reason; /* For a person. */
} objwire_conclusion;

/* Takes the head of the response. After any outcome but SEND_AGAIN, the buffer is the caller's again. The conclusion
 * lasts until the offer's next use. An offer belongs to one thread at a time. */
objwire_error* objwire_offer_finish(objwire_offer* offer, int status, objwire_headers response,
                                    const objwire_conclusion** conclusion);
/* Takes the buffer back, whatever has become of the request. No late packet can reach it afterwards. */
void objwire_offer_free(objwire_offer* offer);

/* A buffer's checksum in base64, as S3's headers have it. With it, a client can compare what a GET has delivered with
 * the object's stored checksum, and a server can check a body that came over HTTP. */
enum { OBJWIRE_BASE64_SIZE = 128 };
objwire_error* objwire_compute_checksum(const objwire_buffer* buffer, objwire_checksum checksum,
                                        char base64[OBJWIRE_BASE64_SIZE]);

/* ---- The transfer layer, for a server with its own HTTP ---- */

typedef struct objwire_transfer_server objwire_transfer_server;

typedef struct objwire_transfer_server_config {
  size_t struct_size;
  const objwire_rdma_config* rdma;
  uint64_t staging_memory; /* Each running transfer takes 2 MiB of this; 256 MiB by default. */
} objwire_transfer_server_config;

/* `config` may be NULL. */
objwire_error* objwire_transfer_server_create(const objwire_transfer_server_config* config,
                                              objwire_transfer_server** server);
void objwire_transfer_server_free(objwire_transfer_server* server);

/* Returns 1 if the request has a valid token, with the size of the client's buffer and its GID as an IP address. */
enum { OBJWIRE_ADDRESS_SIZE = 46 };
int objwire_inspect_token(objwire_headers request, uint64_t* size, char address[OBJWIRE_ADDRESS_SIZE]);

typedef enum objwire_answer_kind {
  OBJWIRE_ANSWER_RDMA, /* Commit a PUT. Respond with the status, these headers and your own, and an empty body. */
  OBJWIRE_ANSWER_HTTP, /* Serve the request over HTTP as usual, and add these headers. */
  OBJWIRE_ANSWER_ERROR /* Discard a PUT. Respond with the status, the headers and the body. */
} objwire_answer_kind;

typedef struct objwire_answer {
  objwire_answer_kind kind;
  int status;
  objwire_headers headers;
  const char* body;
  const char* reason; /* For the log. */
} objwire_answer;

/* Call these only once the request has passed every other check: its signature, which has to cover the token, its
 * permissions, its conditions, and that the object or upload exists. They return when the card has finished, and call
 * back on the caller's thread. `range` is what a Range header selects, or NULL for the whole object. A PUT's answer is
 * RDMA only if the payload has matched the request's checksums. */
objwire_error* objwire_serve_get(objwire_transfer_server* server, objwire_headers request, uint64_t object_size,
                                 const objwire_range* range, objwire_reader read, void* user, objwire_answer** answer);
objwire_error* objwire_serve_put(objwire_transfer_server* server, objwire_headers request, objwire_writer write,
                                 void* user, objwire_answer** answer);
void objwire_answer_free(objwire_answer* answer);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
