#include "verbs/completions.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "verbs/check.hpp"

namespace b::verbs {

Completions::Completions(const Device& device)
    : device_(device),
      channel_(own(ibv_create_comp_channel(device.context()), ibv_destroy_comp_channel, "ibv_create_comp_channel")),
      queue_(own(ibv_create_cq(device.context(), depth, nullptr, channel_.get(), device.next_vector()), ibv_destroy_cq,
                 "ibv_create_cq")) {
  check(ibv_req_notify_cq(queue(), 0), "ibv_req_notify_cq");
  check(fcntl(channel_->fd, F_SETFL, O_NONBLOCK), "fcntl");
  stop_event_ = eventfd(0, EFD_CLOEXEC);
  if (stop_event_ < 0) fail("eventfd", errno);
  thread_ = std::thread([this] { run(); });
}

Completions::~Completions() {
  eventfd_write(stop_event_, 1);
  thread_.join();
  close(stop_event_);
}

void Completions::run() {
  std::array<pollfd, 2> events = {{{channel_->fd, POLLIN, 0}, {stop_event_, POLLIN, 0}}};
  while (true) {
    if (poll(events.data(), events.size(), -1) < 0) continue;
    if (events[1].revents != 0 || events[0].revents != POLLIN) return;
    ibv_cq* signalled = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(channel_.get(), &signalled, &context) == 0) ibv_ack_cq_events(signalled, 1);
    // Ask for the next event first, so that no completion slips in between.
    ibv_req_notify_cq(queue(), 0);
    drain();
  }
}

void Completions::drain() {
  for (ibv_wc completion{}; ibv_poll_cq(queue(), 1, &completion) == 1;) {
    const std::lock_guard lock(mutex_);
    const auto found = pending_.find(completion.wr_id);
    if (found == pending_.end() || found->second.done) continue;
    if (completion.status != IBV_WC_SUCCESS) found->second.error = ibv_wc_status_str(completion.status);
    found->second.done = true;
    found->second.ended.notify_one();
  }
}

uint64_t Completions::expect(const void* poster) {
  const std::lock_guard lock(mutex_);
  pending_[++last_id_].poster = poster;
  return last_id_;
}

std::optional<std::string> Completions::wait(uint64_t id, Clock::duration patience) {
  std::unique_lock lock(mutex_);
  Pending& operation = pending_.at(id);
  if (!operation.ended.wait_for(lock, patience, [&] { return operation.done; }))
    operation.error = "it did not complete in time";
  auto error = std::move(operation.error);
  pending_.erase(id);
  return error;
}

void Completions::abandon(const void* poster) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, operation] : pending_) {
    if (operation.poster != poster || operation.done) continue;
    operation.error = "its queue pair was closed";
    operation.done = true;
    operation.ended.notify_one();
  }
}

}  // namespace b::verbs
