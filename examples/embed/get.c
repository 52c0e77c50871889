/* embed-get URL BUCKET KEY: reads an object of up to 16 MiB through the C interface, and says how its bytes came. */
#include <inttypes.h>
#include <objwire/objwire.h>
#include <stdio.h>

static char buffer[16 << 20];

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: embed-get URL BUCKET KEY\n", stderr);
    return 2;
  }
  const objwire_client_config config = {.struct_size = sizeof config, .endpoint = argv[1]};
  const objwire_get_request request = {
      .struct_size = sizeof request, .bucket = argv[2], .key = argv[3], .to = {buffer, sizeof buffer}};
  objwire_client* client = NULL;
  objwire_call* call = NULL;
  const objwire_report* report = NULL;

  objwire_error* error = objwire_client_create(&config, &client);
  if (!error) error = objwire_get(client, &request, NULL, &call);
  /* An event loop would first wait until objwire_call_fd(call) is readable. */
  if (!error) error = objwire_call_wait(call, &report);
  const int status = error ? 1 : 0;
  if (error) {
    fprintf(stderr, "embed-get: %s\n", error->message);
  } else {
    printf("%" PRIu64 " bytes by RDMA, and %" PRIu64 " over HTTP\n", report->rdma_bytes, report->http_bytes);
  }
  objwire_error_free(error);
  objwire_call_free(call);
  objwire_client_free(client);
  return status;
}
