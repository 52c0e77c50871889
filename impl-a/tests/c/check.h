/* What the tests of the C interface share. */
#ifndef OBJWIRE_TESTS_CHECK_H
#define OBJWIRE_TESTS_CHECK_H

#include <objwire/objwire.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check((condition), #condition, "", __FILE__, __LINE__)
#define SUCCEEDS(call) check_kind((call), 0, #call, __FILE__, __LINE__)
#define FAILS(call, kind) check_kind((call), OBJWIRE_ERROR_##kind, #call, __FILE__, __LINE__)

enum { SIZE = 3 << 20 };

/* Memory behind a reader or a writer, which fails once it has used `limit` bytes. */
typedef struct store {
  unsigned char* bytes;
  size_t limit;
  size_t written;
} store;

void check(int holds, const char* what, const char* more, const char* file, int line);
void check_kind(objwire_error* error, int kind, const char* what, const char* file, int line);
int read_store(void* user, uint64_t offset, void* to, size_t size);
int write_store(void* user, const void* from, size_t size);
const char* header_value(objwire_headers headers, const char* name);

extern unsigned char payload[SIZE];
extern unsigned char landing[SIZE];
/* The start of each. The landing is cleared first. */
objwire_buffer from_payload(uint64_t size);
objwire_buffer to_landing(uint64_t size);

void test_client(const char* endpoint, const char* bucket);
void test_transfer(void);

#endif
