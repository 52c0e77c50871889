// cuObjServer. It makes the checks that the manual lists, and no others, so that it hides no fault of its caller's.
#include <unistd.h>

#include <cstdlib>

#include "server/buffer.hpp"
#include "server/state.hpp"

namespace objwire::cuobject {
namespace {

constexpr std::size_t largest_transfer = std::size_t{1} << 30;
constexpr int most_events = 16;

/// The arguments of handleGetObject and handlePutObject.
struct TransferCall {
  cuObjOpType_t operation;
  const std::string& key;
  const rdma_buffer* buffer;
  std::uint64_t remote_address;
  std::size_t size;
  const std::string& token;
  std::uint32_t poll_delay;
  std::uint16_t channel;
  std::uint64_t local_offset;
  ibv_wc_status* status;
  void* async_handle;

  const char* name() const { return operation == CUOBJ_GET ? "handleGetObject" : "handlePutObject"; }
};

void require_success(ibv_wc_status status) {
  if (status != IBV_WC_SUCCESS) throw Failure(std::string("the transfer failed: ") + ibv_wc_status_str(status), EIO);
}

Transfer checked_transfer(const Session& session, const Log& log, const TransferCall& call) {
  require(call.buffer != nullptr, "the buffer is null");
  require(call.remote_address != 0, "the remote address is 0");
  require(call.size > 0 && call.size <= largest_transfer, "the size is 0, or above 1 GiB");
  const Token token = Token::parse(call.token);
  require(token.covers(call.remote_address, call.size), "the remote range is not inside the token's window");

  const rdma_buffer& buffer = *call.buffer;
  require(call.size <= buffer.size() && call.local_offset <= buffer.size() - call.size,
          "the local range is not inside the buffer");
  require(buffer.piece_count() <= static_cast<std::size_t>(session.settings().max_sge),
          "the buffer has more pieces than max_sge");
  std::uint64_t offset = call.local_offset;
  if (offset != 0 && buffer.piece_count() > 1) {
    log.write(CUOBJ_LOG_PATH_ERROR, call.name(), "a buffer of several pieces takes no local offset, so 0 is used");
    offset = 0;
  }

  require(!token.is_global || is_ipv4(token.gid) == is_ipv4(session.device()->gid),
          "the token's address and the session's are of different families", EAFNOSUPPORT);
  return {.operation = call.operation,
          .token = token,
          .remote_address = call.remote_address,
          .local = buffer.scatter_list(offset, static_cast<std::uint32_t>(call.size)),
          .async_handle = call.async_handle};
}

ssize_t run_transfer(std::optional<Session>& session, const Log& log, const TransferCall& call) {
  const bool blocks = call.async_handle == nullptr;
  const int error = log.attempt(call.name(), [&] {
    require(session.has_value(), "the session is not open", ENODEV);
    if (Log::wants(CUOBJ_LOG_PATH_DEBUG)) {
      log.write(CUOBJ_LOG_PATH_DEBUG, call.name(), std::to_string(call.size) + " bytes of " + call.key);
    }
    Channel& channel = session->channel(call.channel, EIO);
    const Transfer transfer = checked_transfer(*session, log, call);
    require(!blocks || channel.is_idle(), "the channel has asynchronous transfers pending", EBUSY);
    channel.post(transfer);
    if (!blocks) return;
    const ibv_wc_status status = channel.wait(call.poll_delay);
    if (call.status != nullptr) *call.status = status;
    require_success(status);
  });
  if (error != 0) return error;
  return blocks ? static_cast<ssize_t>(call.size) : 0;
}

}  // namespace
}  // namespace objwire::cuobject

using namespace objwire::cuobject;

cuObjServer::cuObjServer() : RDMAConnection(nullptr, 0) {}

cuObjServer::cuObjServer(const char* ip, unsigned short port, unsigned proto)
    : cuObjServer(ip, port, proto, cuObjRDMATunable()) {}

cuObjServer::cuObjServer(const char* ip, unsigned short port, unsigned /*proto*/, const cuObjRDMATunable& settings)
    : RDMAConnection(ip, port) {
  params = settings;
  startRDMASession();
}

cuObjServer::~cuObjServer() = default;

bool cuObjServer::isConnected() { return params.state_->session.has_value(); }

void* cuObjServer::allocHostBuffer(size_t size) {
  void* memory = nullptr;
  if (size == 0 || ::posix_memalign(&memory, ::sysconf(_SC_PAGESIZE), size) != 0) return nullptr;
  return memory;
}

rdma_buffer* cuObjServer::registerBuffer(void* ptr, size_t size) {
  auto& state = *params.state_;
  const cuObjScatterGatherEntry_t piece{ptr, size};
  rdma_buffer* buffer = nullptr;
  state.log.attempt(__func__, [&] { buffer = new rdma_buffer(state.open_session().device(), {&piece, 1}); });
  return buffer;
}

rdma_buffer* cuObjServer::registerBuffer(std::vector<cuObjScatterGatherEntry_t> pieces) {
  auto& state = *params.state_;
  rdma_buffer* buffer = nullptr;
  state.log.attempt(__func__, [&] { buffer = new rdma_buffer(state.open_session().device(), pieces); });
  return buffer;
}

void cuObjServer::deRegisterBuffer(rdma_buffer* buffer) { delete buffer; }

rdma_buffer* cuObjServer::getRDMABufferFromSgList(rdma_buffer* base,
                                                  std::vector<cuObjScatterGatherEntryWithOffset_t> pieces) {
  rdma_buffer* view = nullptr;
  params.state_->log.attempt(__func__, [&] {
    require(base != nullptr, "the base is null");
    view = new rdma_buffer(*base, pieces);
  });
  return view;
}

void cuObjServer::putRDMABufferFromSgList(rdma_buffer* view) {
  params.state_->log.attempt(__func__, [&] {
    require(view != nullptr && view->is_view(), "the buffer does not come from getRDMABufferFromSgList");
    delete view;
  });
}

uint16_t cuObjServer::allocateChannelId() {
  auto& state = *params.state_;
  uint16_t channel = INVALID_CHANNEL_ID;
  state.log.attempt(__func__, [&] { channel = state.open_session().allocate_channel(); });
  return channel;
}

void cuObjServer::freeChannelId(uint16_t channel) {
  if (isConnected()) params.state_->session->free_channel(channel);
}

ssize_t cuObjServer::handleGetObject(const std::string& key, rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                                     size_t size, const std::string& rdma_descr, uint16_t channel,
                                     uint64_t local_offset, ibv_wc_status* status, void* async_handle) {
  return handleGetObject(key, local_rdma_buff, remote_buf_start, size, rdma_descr, params.getDelayInterval(), channel,
                         local_offset, status, async_handle);
}

ssize_t cuObjServer::handleGetObject(const std::string& key, rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                                     size_t size, const std::string& rdma_descr, uint32_t poll_delay, uint16_t channel,
                                     uint64_t local_offset, ibv_wc_status* status, void* async_handle) {
  return run_transfer(params.state_->session, params.state_->log,
                      {CUOBJ_GET, key, local_rdma_buff, remote_buf_start, size, rdma_descr, poll_delay, channel,
                       local_offset, status, async_handle});
}

ssize_t cuObjServer::handlePutObject(const std::string& key, rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                                     size_t size, const std::string& rdma_descr, uint16_t channel,
                                     uint64_t local_offset, ibv_wc_status* status, void* async_handle) {
  return handlePutObject(key, local_rdma_buff, remote_buf_start, size, rdma_descr, params.getDelayInterval(), channel,
                         local_offset, status, async_handle);
}

ssize_t cuObjServer::handlePutObject(const std::string& key, rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                                     size_t size, const std::string& rdma_descr, uint32_t poll_delay, uint16_t channel,
                                     uint64_t local_offset, ibv_wc_status* status, void* async_handle) {
  return run_transfer(params.state_->session, params.state_->log,
                      {CUOBJ_PUT, key, local_rdma_buff, remote_buf_start, size, rdma_descr, poll_delay, channel,
                       local_offset, status, async_handle});
}

int cuObjServer::poll(cuObjAsyncEvent_t* events, int max_events, uint16_t channel) {
  auto& state = *params.state_;
  int count = 0;
  const int error = state.log.attempt(__func__, [&] {
    Channel& polled = state.open_session().channel(channel, EINVAL);
    require(events != nullptr, "the array of events is null", EINVAL);
    for (; count < std::min(max_events, most_events); ++count) {
      const std::optional<cuObjAsyncEvent_t> event = polled.take_completion();
      if (!event) break;
      events[count] = *event;
      require_success(static_cast<ibv_wc_status>(event->status));
    }
  });
  return error != 0 ? error : count;
}

void cuObjServer::setupTelemetry(bool /*use_OTEL*/, std::ostream* os) { Log::set_stream(os); }

void cuObjServer::shutdownTelemetry() { Log::set_stream(nullptr); }

void cuObjServer::setTelemFlags(unsigned flags) { Log::set_flags(flags); }

void cuObjServer::setTelemFlags(unsigned flags, unsigned /*traced_operations*/) { Log::set_flags(flags); }
