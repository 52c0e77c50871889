#include "vector/faults.hpp"

#include <algorithm>

namespace objwire::vector {

void HttpFault::declare(Fields& fields) {
  const Names targets{"token", "plain",   "transfer", "create",     "complete",   "any",
                      "hello", "connect", "fence",    "read-batch", "open-queue", "close-queue"};
  fields.choice("on", on, targets, "The requests that it applies to.");
  fields.add("skip", skip, "How many of them are let through first.");
  fields.add("times", times, "How many of them it then applies to. By default it applies to all.");
  fields.choice("request", request, {"forward", "strip-token", "answer", "stall", "drop", "duplicate", "ignore-range"},
                "What happens to the request. With `answer`, the proxy responds in the server's place. With "
                "`ignore-range`, the server sees neither the token nor the Range.");
  fields.add("status", status, "Replaces the response's status.").at_most(999);
  fields.add("code", code, "The S3 error code of the response.");
  fields.add("set", set, "Headers to set in the response.");
  fields.add("remove", remove, "Headers to remove from the response.");
  fields.add("body", body, "The response gets a body of this length.").at_most(largest_payload);
  fields.add("count_off_by", count_off_by, "Is added to the byte count in the response.");
  fields.add("add_checksum", add_checksum, "A response with status 200 gets the stored object's CRC32 checksum.");
  fields.choice("response", response, {"send", "stall", "drop", "cut", "garbage"},
                "What happens to the response. With `cut`, half of it is sent.");
  const Names errors{"malformed", "unsupported", "unknown-session", "over-limit",
                     "spent",     "expired",     "connection-lost", "fenced"};
  fields.choice("error", error, errors, "A typed error that replaces the response.");
  fields.object("message", message, "A control message that replaces the response.");
}

void Faults::declare(Fields& fields) {
  fields.shared("Fault fields", [&] {
    fields.choice("nic", nic, {"hold", "hold-last", "delay", "cut", "fail", "refuse-registration", "drop"},
                  "What the emulated NIC does to the transfer. `hold-last` holds only the operation with its last "
                  "byte, and `refuse-registration` makes the client's memory registration fail. With `drop`, the "
                  "operation fails only after its queue pair's own time-out, or 3 seconds if that is longer.");
    fields.add("after_bytes", after_bytes, "How many bytes arrive before a `cut`.");
    fields.add("at_byte", at_byte, "The NIC's fault strikes only the operation that moves this byte of the window.")
        .only(Roles::server);
    fields.add("after_requests", after_requests, "The NIC's fault starts only after this many requests of the call.")
        .only(Roles::client_and_pair);
    fields.objects("faults", http, "What the proxy does to the client's requests. The first that fits applies.")
        .only(Roles::client_and_pair);
  });
  fields.then([this](Reader& reader, Scope&) {
    for (const std::string field : {"after_bytes", "at_byte", "after_requests"}) {
      if (!nic && std::ranges::count(reader.fields(), field) > 0)
        reader.fail('"' + field + "\" needs \"nic\" beside it", field);
    }
  });
}

}  // namespace objwire::vector
