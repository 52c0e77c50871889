#include "mutants/client_tools.hpp"

#include <limits>

namespace objwire::mutants {

std::uint64_t window_size(const Request& request) {
  return wire::token_of(request).token.value_or(wire::Token{}).size();
}

void fake_success_reply(Response& response, std::uint64_t count) {
  response.headers.set(wire::reply_header, "200");
  response.headers.set(wire::count_header, std::to_string(count));
  response.body = {};
}

void do_nothing(CommandT& command) {
  const std::uint32_t id = command.id;
  command = {};
  command.id = id;
  command.cancel = std::make_unique<adapter::CancelT>(adapter::CancelT{.call = id});
}

adapter::ClientT* settings_of(CommandT& command) {
  if (command.get) return command.get->client.get();
  if (command.put) return command.put->client.get();
  if (command.read_batch) return command.read_batch->client.get();
  if (command.open_queue) return command.open_queue->client.get();
  return command.register_buffer ? command.register_buffer->client.get() : nullptr;
}

void hang() {
  while (true) io::pause_for(std::chrono::hours(1));
}

void remove_deadlines(ClientPolicy& policy) {
  policy.on_start = [](const Call&, peers::Timeouts& timeouts) { timeouts = {}; };
}

void remove_retry_limits(ClientPolicy& policy) {
  constexpr unsigned endless = std::numeric_limits<unsigned>::max();
  policy.max_attempts = endless;
  policy.max_control_attempts = endless;
  policy.retries_per_path = endless;
}

}  // namespace objwire::mutants
