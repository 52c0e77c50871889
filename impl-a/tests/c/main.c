/* objwire-c-tests URL BUCKET: calls every function of objwire.h from C99, on a fabric, with a server at URL. */
#include "check.h"

unsigned char payload[SIZE];
unsigned char landing[SIZE];

void check(int holds, const char* what, const char* more, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s %s\n", file, line, what, more);
  exit(1);
}

void check_kind(objwire_error* error, int kind, const char* what, const char* file, int line) {
  check((error ? (int)error->kind : 0) == kind, what, error ? error->message : "(it succeeded)", file, line);
  check(!error || (error->message[0] && error->code), what, "(its error has no text)", file, line);
  objwire_error_free(error);
}

int read_store(void* user, uint64_t offset, void* to, size_t size) {
  const store* from = user;
  if (offset + size > from->limit) return 1;
  memcpy(to, from->bytes + offset, size);
  return 0;
}

int write_store(void* user, const void* from, size_t size) {
  store* to = user;
  if (to->written + size > to->limit) return 1;
  memcpy(to->bytes + to->written, from, size);
  to->written += size;
  return 0;
}

const char* header_value(objwire_headers headers, const char* name) {
  for (size_t index = 0; index < headers.count; ++index) {
    if (strcmp(headers.items[index].name, name) == 0) return headers.items[index].value;
  }
  return "";
}

objwire_buffer from_payload(uint64_t size) { return (objwire_buffer){payload, size, OBJWIRE_MEMORY_HOST}; }

objwire_buffer to_landing(uint64_t size) {
  memset(landing, 0, SIZE);
  return (objwire_buffer){landing, size, OBJWIRE_MEMORY_HOST};
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  CHECK(strcmp(objwire_version(), OBJWIRE_VERSION) == 0);
  for (size_t index = 0; index < SIZE; ++index) payload[index] = (unsigned char)(1 + index % 251);
  test_client(argv[1], argv[2]);
  test_transfer();
  return 0;
}
