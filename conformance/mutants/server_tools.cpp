#include "mutants/server_tools.hpp"

namespace objwire::mutants {

std::string token_text(const Exchange& x) { return x.request.headers.get(wire::token_header).value_or(""); }
bool served_get(const Exchange& x, const Response& response) {
  return x.s3.is_get() && wire::has_success_reply(response);
}
bool served_put(const Exchange& x, const Response& response) {
  return x.s3.is_put() && wire::has_success_reply(response);
}
bool has_failed(const Transfer& transfer) { return transfer.end == Transfer::End::failed; }

bool run_extra_transfer(Exchange& x, Transfer transfer) {
  transfer.channel = x.connection;
  x.backend.mover.run(transfer);
  return transfer.end == Transfer::End::done;
}

void run_without_last_wait(Exchange& x, Transfer& transfer) {
  const std::vector<peers::Piece> all = transfer.pieces;
  std::span<const peers::Piece> last = all;
  while (peers::next_batch(last).size() < last.size()) last = last.subspan(peers::next_batch(last).size());
  transfer.pieces.resize(all.size() - last.size());
  x.backend.mover.run(transfer);
  transfer.pieces = all;
  if (transfer.end != Transfer::End::done || last.empty()) return;

  if (transfer.dc_target) transfer.channel = x.backend.mover.take_initiator(*transfer.dc_target);
  peers::Channel& channel = *transfer.channel;
  const std::lock_guard lock(channel.in_use);
  if (transfer.may_post && !transfer.may_post()) {
    transfer.end = Transfer::End::stopped;
    return;
  }
  try {
    if (!channel.closed) return peers::post_batch(channel, transfer, last);
  } catch (const io::Error&) {
    transfer.left_in_doubt = true;
    channel.closed = true;
    channel.queue_pair.reset();
  }
  transfer.end = Transfer::End::failed;
}

void clear_start(Exchange& x) {
  const auto token = wire::token_of(x.request).token;
  if (token) run_extra_transfer(x, Transfer::writing(*token, Content(std::string(8, '\0')).slice(0, token->size())));
}

bool is_too_small(const Exchange& x, const Response& response) {
  return x.s3.is_get() && x.token && response.ok() && wire::reply_of(response) == 501U;
}

bool send_what_fits(Exchange& x, Response& response) {
  if (!is_too_small(x, response) || x.token->size() == 0) return false;
  try {
    peers::move_payload(x, Transfer::writing(*x.token, x.payload.slice(0, x.token->size())));
  } catch (const Refusal& refusal) {
    response = refusal.response;
    return false;
  }
  peers::add_success_reply(response, x.token->size());
  response.headers.erase("content-length");
  response.body = {};
  return true;
}

void commit(Exchange& x, Content bytes) {
  peers::Object object = peers::make_object(x.request, std::move(bytes));
  try {
    if (x.s3.operation == wire::Operation::upload_part) return x.backend.store.put_part(x.s3, std::move(object));
    x.backend.store.put(x.s3, std::move(object));
  } catch (const Refusal&) {
    // There is no such bucket or upload, and so nothing to spoil.
  }
}

void limit_transfers(ServerPolicy& policy, int most, unsigned status, const char* code) {
  const auto running = std::make_shared<std::atomic<int>>();
  policy.on_plan = [=](Exchange&, Transfer&) {
    if (++*running <= most) return;
    --*running;
    refuse(status, code);
  };
  policy.on_moved = [=](Exchange&, Transfer&) { --*running; };
}

}  // namespace objwire::mutants
