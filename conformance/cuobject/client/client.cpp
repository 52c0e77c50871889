// cuObjClient. It narrows no grant and revokes nothing by itself, so that it hides no fault of its caller's.
#include <cstdlib>
#include <cstring>
#include <set>

#include "client/target.hpp"
#include "common/log.hpp"
#include "cuobjclient.h"

using namespace objwire::cuobject;

namespace {

/// A call of cuObjGet or cuObjPut whose callback is running. Its address is the callback's handle.
class RunningCall {
 public:
  explicit RunningCall(void* context) : context_(context) {
    const std::lock_guard lock(mutex_);
    all().insert(this);
  }
  ~RunningCall() {
    const std::lock_guard lock(mutex_);
    all().erase(this);
  }
  RunningCall(const RunningCall&) = delete;
  RunningCall& operator=(const RunningCall&) = delete;

  static void* context_of(const void* handle) {
    const std::lock_guard lock(mutex_);
    return all().contains(handle) ? static_cast<const RunningCall*>(handle)->context_ : nullptr;
  }

 private:
  static std::set<const void*>& all() {
    static auto* const calls = new std::set<const void*>;  // Never destroyed, like the target.
    return *calls;
  }

  static inline std::mutex mutex_;
  void* context_;
};

cuObjErr_t result_of(int error) { return error == 0 ? CU_OBJ_SUCCESS : CU_OBJ_FAIL; }

}  // namespace

struct __attribute__((visibility("hidden"))) cuObjClient::State {
  CUObjOps_t callbacks;
  Log log{"libcuobjclient"};
  Target* target = nullptr;

  Target& open_target() const {
    require(target != nullptr, "the client is not connected", ENODEV);
    return *target;
  }

  template <class Callback>
  ssize_t call_back(const char* name, Callback callback, void* ctx, void* ptr, size_t size, loff_t offset,
                    loff_t buf_offset) const {
    if (ctx == nullptr || ptr == nullptr || size == 0 || offset < 0 || buf_offset < 0) {
      log.write(CUOBJ_LOG_PATH_ERROR, name, "ctx or ptr is null, the size is 0, or an offset is negative");
      return CU_OBJ_FAIL;
    }
    std::string token;
    const int error = log.attempt(name, [&] {
      require(callback != nullptr, "the client was given no callback for this operation", EINVAL);
      token = open_target().token_for_range(ptr, size).text();
    });
    if (error != 0) return -1;

    // No registration is larger than a token can name, so one callback covers the call.
    const cufileRDMAInfo_t info{
        .version = 1, .desc_len = static_cast<int>(token.size() + 1), .desc_str = token.c_str()};
    const RunningCall call(ctx);
    const ssize_t moved = callback(&call, static_cast<char*>(ptr), size, 0, &info);
    // The manual promises only a negative result, so a caller must not come to rely on the callback's errno.
    return moved < 0 ? -1 : moved;
  }
};

cuObjClient::cuObjClient(CUObjOps_t& ops, cuObjProto_t /*proto*/) : state_(new State{ops}) {
  state_->log.attempt(__func__, [&] {
    state_->log.announce();
    state_->target = &Target::of_process();
    state_->log.write(CUOBJ_LOG_PATH_INFO, "cuObjClient", "the client is connected");
  });
}

cuObjClient::~cuObjClient() { delete state_; }

bool cuObjClient::isConnected() { return state_->target != nullptr; }

cuObjErr_t cuObjClient::cuMemObjGetDescriptor(void* ptr, size_t size) {
  return result_of(state_->log.attempt(__func__, [&] {
    require(size <= CUOBJ_MAX_MEMORY_REG_SIZE, "the size is above CUOBJ_MAX_MEMORY_REG_SIZE");
    require(getMemoryType(ptr) != CUOBJ_MEMORY_CUDA_MANAGED, "managed memory cannot be registered");
    state_->open_target().add(ptr, size);
  }));
}

cuObjErr_t cuObjClient::cuMemObjPutDescriptor(void* ptr) {
  state_->log.attempt(__func__, [&] { state_->open_target().remove(ptr); });
  return CU_OBJ_SUCCESS;
}

ssize_t cuObjClient::cuMemObjGetMaxRequestCallbackSize(void* ptr) {
  const std::size_t size = isConnected() ? state_->target->registered_from(ptr) : 0;
  return size > 0 ? static_cast<ssize_t>(size) : -1;
}

cuObjErr_t cuObjClient::cuMemObjGetRDMAToken(void* ptr, size_t size, size_t buffer_offset, cuObjOpType_t operation,
                                             char** desc_str_out) {
  return result_of(state_->log.attempt(__func__, [&] {
    require(operation == CUOBJ_GET || operation == CUOBJ_PUT, "the operation is neither CUOBJ_GET nor CUOBJ_PUT");
    require(desc_str_out != nullptr, "desc_str_out is null");
    const Token token = state_->open_target().token_at_offset(ptr, buffer_offset, size);
    *desc_str_out = ::strdup(token.text().c_str());
    require(*desc_str_out != nullptr, "there is no memory", ENOMEM);
  }));
}

cuObjErr_t cuObjClient::cuMemObjPutRDMAToken(char* desc_str) {
  return result_of(state_->log.attempt(__func__, [&] {
    require(desc_str != nullptr, "the token is null");
    std::free(desc_str);
  }));
}

ssize_t cuObjClient::cuObjGet(void* ctx, void* ptr, size_t size, loff_t offset, loff_t buf_offset) {
  return state_->call_back(__func__, state_->callbacks.get, ctx, ptr, size, offset, buf_offset);
}

ssize_t cuObjClient::cuObjPut(void* ctx, void* ptr, size_t size, loff_t offset, loff_t buf_offset) {
  return state_->call_back(__func__, state_->callbacks.put, ctx, ptr, size, offset, buf_offset);
}

void* cuObjClient::getCtx(const void* handle) { return RunningCall::context_of(handle); }

void cuObjClient::setupTelemetry(bool /*use_OTEL*/, std::ostream* os) { Log::set_stream(os); }

void cuObjClient::shutdownTelemetry() { Log::set_stream(nullptr); }

void cuObjClient::setTelemFlags(unsigned flags) { Log::set_flags(flags); }
