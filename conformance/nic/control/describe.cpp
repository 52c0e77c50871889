#include <infiniband/verbs.h>

#include <charconv>

#include "control/fabric.hpp"
#include "link/address.hpp"
#include "link/names.hpp"

namespace objwire::nic {
namespace {

std::string hex(std::uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, digits + sizeof digits, value, 16).ptr);
}

std::string window(const Event& event) {
  return std::to_string(event.length) + " bytes at " + hex(event.address) + ", rkey " + hex(event.rkey);
}

std::string rights(std::uint32_t access) {
  const bool read = (access & IBV_ACCESS_REMOTE_READ) != 0;
  if ((access & IBV_ACCESS_REMOTE_WRITE) != 0) return read ? "remote read and write" : "remote write";
  return read ? "remote read" : "local use";
}

std::string operation(const Event& event) {
  const std::string what = event.opcode == Opcode::send    ? "SEND of " + std::to_string(event.length) + " bytes"
                           : event.opcode == Opcode::write ? "WRITE of " + window(event)
                                                           : "READ of " + window(event);
  return what + " (operation " + std::to_string(event.operation) + ", QP " + hex(event.source_qpn) + " to QP " +
         hex(event.target_qpn) + " at " +
         (event.target_lid != 0 ? "LID " + std::to_string(event.target_lid) : gid_text(event.target_gid)) + ")";
}

std::string action(const Event& event) {
  switch (event.kind) {
    case EventKind::attached: return "attached";
    case EventKind::registered: return "registered " + window(event) + ", for " + rights(event.access);
    case EventKind::revoked: return "revoked " + window(event);
    case EventKind::posted: return "posted a " + operation(event);
    case EventKind::held: return "holds a " + operation(event);
    case EventKind::accessed:
      return "took a " + operation(event) + ": " + std::to_string(event.moved) + " bytes moved, " +
             status_name(event.status);
    case EventKind::completed: return "completed a " + operation(event) + ": " + status_name(event.status);
    case EventKind::unsupported: return "made an unsupported call";
    case EventKind::look_up_held: return "waits to look up " + gid_text(event.target_gid);
  }
  return "logged an unknown event";
}

}  // namespace

std::string describe(const Event& event) {
  std::string line = "#" + std::to_string(event.sequence) + " node " + std::to_string(event.node);
  if (event.label != 0) line += " (label " + std::to_string(event.label) + ")";
  line += " " + action(event);
  if (!event.text.empty()) line += ": " + event.text;
  if (event.trap != 0) line += " [trap " + std::to_string(event.trap) + "]";
  return line;
}

}  // namespace objwire::nic
