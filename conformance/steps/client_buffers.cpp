// The memory that a client's case gives to the adapter.
#include <algorithm>

#include "steps/client_case.hpp"

namespace objwire::run {

using trace::Call;
using trace::Content;

std::unique_ptr<adapter::BufferT> ClientCase::span(const char* data, std::uint64_t size) {
  auto buffer = std::make_unique<adapter::BufferT>();
  buffer->offset = data - adapter_.memory().data();
  buffer->length = size;
  return buffer;
}

char* ClientCase::take_memory(std::uint64_t size) {
  taken_.push_back({adapter_.allocate(size), size});
  char* data = adapter_.memory().data() + taken_.back().offset;
  if (mirror_) mirror_->allocate(data, size);
  return data;
}

ClientCase::CallerBuffer& ClientCase::buffer_for(const std::string& label, const vector::WindowSpec& spec, bool for_put,
                                                 std::uint64_t length) {
  const std::uint64_t page = io::page_size();
  const std::uint64_t with_slack = std::max<std::int64_t>(0, static_cast<std::int64_t>(length) + spec.slack);
  const std::uint64_t size = for_put ? length : spec.size ? in_larger_parts(*spec.size) : with_slack;
  const std::lock_guard lock(mutex_);
  if (!spec.reuse.empty()) {
    CallerBuffer* old = by_label_[spec.reuse];
    if (old == nullptr || !old->user || old->buffer.size() != size)
      throw io::Error("the vector reuses a buffer that is busy or does not fit");
    close_buffer(*old);
    if (spec.remap) remap(*old);
    old->standing = old->standing && pool_registered_;
    return *(by_label_[label] = old);
  }
  char* data = nullptr;
  wire::Span pages;
  if (spec.pooled) {
    data = pool_ + pool_used_ + Buffer::guard_size + spec.misalign;
    pool_used_ += size + spec.misalign + 2 * Buffer::guard_size;
    if (pool_used_ > pool_size_)
      throw io::Error("the vector's pooled buffers need a \"register\" step first, and must fit 16 MiB");
  } else {
    data = take_memory(size + 3 * page) + page + spec.misalign;
    pages = {taken_.back().offset, (taken_.back().length + page - 1) / page * page};
  }
  const std::uint64_t watched = Buffer::worth_watching(size, length);
  adapter_.memory().reserve(data - adapter_.memory().data() - Buffer::guard_size, watched + 2 * Buffer::guard_size);
  buffers_.push_back({Buffer(data, size, watched, fresh_poison(Buffer::guard_size), mirror_.get()),
                      spec.pooled && pool_registered_,
                      {},
                      pages});
  return *(by_label_[label] = &buffers_.back());
}

// Device memory has no pages that the runner could replace.
void ClientCase::remap(CallerBuffer& caller) {
  if (caller.pages.length == 0) throw io::Error("the vector remaps a pooled buffer");
  if (mirror_) return;
  io::Mapping& memory = adapter_.memory();
  memory.discard(caller.pages.offset, caller.pages.length);
  caller.remapped = lab_.stamp();
  recorder_.remark("the buffer gets new pages at the same address");
  adapter::CommandT command;
  command.remap = span(memory.data() + caller.pages.offset, caller.pages.length);
  if (*adapter_.await(adapter_.send(std::move(command)), adapter_.patience()).outcome != adapter::Outcome::completed)
    throw io::Error("the adapter declares \"remap\", and did not remap its memory");
  memory.reserve(caller.buffer.data() - memory.data() - Buffer::guard_size,
                 caller.buffer.watched() + 2 * Buffer::guard_size);
  caller.buffer.mend_guards();
}

void ClientCase::take_back(CallerBuffer& caller, std::size_t call) {
  const std::lock_guard lock(mutex_);
  caller.user = call;
}

void ClientCase::with_buffers(const std::function<void(const std::list<CallerBuffer>&)>& use) {
  const std::lock_guard lock(mutex_);
  use(buffers_);
}

void ClientCase::close_buffer(CallerBuffer& caller) {
  if (!caller.user) return;
  const Content refill = recorder_.with([&](const trace::Trace& trace) { return trace.calls[*caller.user].refill; });
  const Content at_end = caller.buffer.snapshot({refill});
  recorder_.with([&](trace::Trace& trace) { trace.calls[*caller.user].at_end = at_end; });
  caller.user.reset();
}

bool ClientCase::set_registration(const std::string& label, bool making) {
  if (const std::lock_guard lock(mutex_); pool_ == nullptr) {
    pool_size_ = (16 << 20) + 64 * adapter_.description().min_rdma_size + 8 * adapter_.description().min_part_size;
    pool_ = take_memory(pool_size_);
  }
  recorder_.with([&](trace::Trace& trace) {
    for (Call& call : trace.calls)
      call.cut_off = call.cut_off || (!making && call.standing && call.ended == trace::never);
  });
  auto registration = std::make_unique<adapter::RegistrationT>();
  registration->client = client();
  registration->buffer = span(pool_, pool_size_);
  adapter::CommandT command;
  (making ? command.register_buffer : command.deregister_buffer) = std::move(registration);
  const Call call{.step = label, .kind = making ? Call::Kind::register_buffer : Call::Kind::deregister_buffer};
  const std::size_t index = make_call(call, std::move(command), adapter_.patience(), nullptr);
  const bool completed = recorder_.with([&](const trace::Trace& trace) { return trace.calls[index].completed(); });
  const std::lock_guard lock(mutex_);
  if (completed) pool_registered_ = making;
  return completed;
}

}  // namespace objwire::run
