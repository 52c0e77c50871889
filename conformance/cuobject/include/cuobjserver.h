// objwire's libcuobjserver: the server side of the cuObject API, over plain verbs. It needs C++14 or later.
// It is written from NVIDIA's public manual and from open-source callers, and is not NVIDIA's code.
// Source that was written for version 1.x or 2.x compiles against it. docs/cuobject.md lists what is left out.
// SPDX-License-Identifier: Apache-2.0
#ifndef OBJWIRE_CUOBJSERVER_H
#define OBJWIRE_CUOBJSERVER_H

#include <infiniband/verbs.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "objwire_cuobject.h"

#define CUOBJ_SERVER_MAJOR_VERSION 2
#define CUOBJ_SERVER_MINOR_VERSION 1

/// Registered memory, or a view of it.
struct rdma_buffer;

typedef enum cuObjChannelIdState_enum {
  CHANNEL_ID_FREE = 0,
  CHANNEL_ID_ALLOCATED = 1,
  CHANNEL_ID_IN_USE = 2,
  INVALID_CHANNEL_ID = 65535
} cuObjChannelIdState_t;

typedef enum cuObjDelayMode {
  CUOBJ_DELAY_NONE = 0,
  CUOBJ_DELAY_BATCH = 1,
  CUOBJ_DELAY_ENTRY = 2,
  CUOBJ_DELAY_ADAPTIVE = 3,
  CUOBJ_DELAY_INVALID = 4
} cuObjDelayMode_t;

typedef struct cuObjScatterGatherEntry {
  void* addr;
  size_t size;
} cuObjScatterGatherEntry_t;

typedef struct cuObjScatterGatherEntryWithOffset {
  loff_t offset;
  size_t size;
} cuObjScatterGatherEntryWithOffset_t;

typedef struct cuObjAsyncEvent_s {
  void* async_handle;
  ssize_t status;  // An ibv_wc_status.
} cuObjAsyncEvent_t;

struct cuObjRDMATunableParam {
  int num_dcis;                 // The number of channels.
  unsigned cq_depth;            // The most transfers that can be pending on one channel.
  unsigned long dc_key;         // It has to equal the client's.
  int ibv_poll_max_comp_event;  // Unused.
  int service_level;
  uint8_t timeout;
  unsigned hop_limit;
  int pkey_index;
  int max_wr;                   // Unused.
  int max_sge;                  // The most pieces that the buffer of a transfer can have.
  uint32_t delay_interval;      // The first pause between the polls of a blocking call, in nanoseconds.
  cuObjDelayMode_t delay_mode;  // Unused.
  bool qp_reset_on_failure;     // Without it, a channel fails every transfer after its first failed completion.
  uint8_t retry_cnt;
  unsigned traffic_class;
  int max_rd_atomic;  // 0 takes the device's limit.
};

/// The settings of a session. A setter checks nothing: a value that the device refuses keeps the session from starting.
class OBJWIRE_CUOBJECT_API cuObjRDMATunable {
 public:
  cuObjRDMATunable();
  cuObjRDMATunable(const cuObjRDMATunable& other);
  cuObjRDMATunable& operator=(const cuObjRDMATunable& other);
  ~cuObjRDMATunable();

  void setNumDcis(int value);
  void setCqDepth(unsigned value);
  void setDcKey(unsigned long value);
  void setIbvPollMaxCompEv(int value);
  void setServiceLevel(int value);
  void setTimeout(uint8_t value);
  void setHopLimit(unsigned value);
  void setPkeyIndex(int value);
  void setMaxWr(int value);
  void setMaxSge(int value);
  void setDelayInterval(uint32_t value);
  void setDelayMode(cuObjDelayMode_t value);
  void setQPResetOnFailure(bool value);
  void setRetryCount(uint8_t value);
  void setTrafficClass(unsigned value);
  void setMaxRdAtomic(int value);

  int getNumDcis() const;
  unsigned getCqDepth() const;
  unsigned long getDcKey() const;
  int getIbvPollMaxCompEv() const;
  int getServiceLevel() const;
  uint8_t getTimeout() const;
  unsigned getHopLimit() const;
  int getPkeyIndex() const;
  int getMaxWr() const;
  int getMaxSge() const;
  uint32_t getDelayInterval() const;
  cuObjDelayMode_t getDelayMode() const;
  bool getQPResetOnFailure() const;
  uint8_t getRetryCount() const;
  unsigned getTrafficClass() const;
  int getMaxRdAtomic() const;

 private:
  friend class RDMAConnection;
  friend class cuObjServer;
  struct State;
  State* state_;
};

/// A session on the RoCE device that has an IP address.
class OBJWIRE_CUOBJECT_API RDMAConnection {
 public:
  /// Only keeps the address, which is IPv4, or IPv6 without brackets. DC has no use for the port.
  RDMAConnection(const char* ip, unsigned short port);
  RDMAConnection(const RDMAConnection&) = delete;
  RDMAConnection& operator=(const RDMAConnection&) = delete;
  ~RDMAConnection();

  /// Returns 0, also if the session is open already, or -1.
  int startRDMASession();
  void closeRDMASession();

  /// The settings take effect when the session next starts.
  void initRDMAConfigParams(cuObjRDMATunable settings);
  void getConfigTunableParam(struct cuObjRDMATunableParam* settings);

  cuObjRDMATunable params;
};

/// Moves payloads between this process and the windows that clients' tokens name.
/// One thread at a time may use a channel. Any thread may allocate channels and register buffers.
class OBJWIRE_CUOBJECT_API cuObjServer : public RDMAConnection {
 public:
  /// A server with no session.
  cuObjServer();
  /// Starts the session. Ask isConnected whether that worked.
  cuObjServer(const char* ip, unsigned short port, unsigned proto);
  cuObjServer(const char* ip, unsigned short port, unsigned proto, const cuObjRDMATunable& settings);
  ~cuObjServer();

  bool isConnected();

  /// Page-aligned memory, to be given to free(). Null if `size` is 0 or there is no memory.
  void* allocHostBuffer(size_t size);
  /// Null on failure.
  struct rdma_buffer* registerBuffer(void* ptr, size_t size);
  /// One buffer of 1 to 10 pieces. Null on failure.
  struct rdma_buffer* registerBuffer(std::vector<cuObjScatterGatherEntry_t> pieces);
  /// Does not free the memory. Every transfer that uses the buffer must have ended.
  void deRegisterBuffer(struct rdma_buffer* buffer);

  /// A view of pieces of `base`, which has one piece and must stay registered. The offsets are not checked.
  struct rdma_buffer* getRDMABufferFromSgList(struct rdma_buffer* base,
                                              std::vector<cuObjScatterGatherEntryWithOffset_t> pieces);
  /// Frees a view, and ignores anything else.
  void putRDMABufferFromSgList(struct rdma_buffer* view);

  /// The lowest free channel, or INVALID_CHANNEL_ID. Channel 0 has to be allocated like any other.
  uint16_t allocateChannelId();
  void freeChannelId(uint16_t channel);

  /// Writes `size` bytes, at most 1 GiB, to the client's address `remote_buf_start`, which is not 0 and lies in the
  /// window of the token `rdma_descr`. `key` is only for the log. A buffer of several pieces ignores `local_offset`.
  ///
  /// With a null `async_handle` the call waits for the completion, sets `*status`, and returns `size`. Otherwise it
  /// returns 0 once the transfer is posted, and poll gives the handle back. The errors are:
  ///   -ENODEV        There is no session.
  ///   -EAFNOSUPPORT  The token's address is IPv4 and the session's is IPv6, or the reverse.
  ///   -EBUSY         The call would block on a channel that has asynchronous transfers pending.
  ///   -ENOMEM        There is no memory.
  ///   -EIO           Anything else: a bad argument, token, channel or range, or a failed post or completion.
  ssize_t handleGetObject(const std::string& key, struct rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                          size_t size, const std::string& rdma_descr, uint16_t channel = 0, uint64_t local_offset = 0,
                          ibv_wc_status* status = nullptr, void* async_handle = nullptr);
  /// The same, with `poll_delay` in place of the setting delay_interval.
  ssize_t handleGetObject(const std::string& key, struct rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                          size_t size, const std::string& rdma_descr, uint32_t poll_delay, uint16_t channel = 0,
                          uint64_t local_offset = 0, ibv_wc_status* status = nullptr, void* async_handle = nullptr);

  /// As handleGetObject, but reads from the client.
  ssize_t handlePutObject(const std::string& key, struct rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                          size_t size, const std::string& rdma_descr, uint16_t channel = 0, uint64_t local_offset = 0,
                          ibv_wc_status* status = nullptr, void* async_handle = nullptr);
  ssize_t handlePutObject(const std::string& key, struct rdma_buffer* local_rdma_buff, uint64_t remote_buf_start,
                          size_t size, const std::string& rdma_descr, uint32_t poll_delay, uint16_t channel = 0,
                          uint64_t local_offset = 0, ibv_wc_status* status = nullptr, void* async_handle = nullptr);

  /// Returns how many asynchronous transfers have completed, at most 16, without waiting. The errors are:
  ///   -ENODEV  There is no session.
  ///   -EINVAL  `events` is null, or the channel is not allocated.
  ///   -EIO     A transfer failed. The events up to and including that one are filled in. If the channel is then
  ///            reset, as it is by default, the transfers that were posted after it are dropped with no event.
  int poll(cuObjAsyncEvent_t* events, int max_events, uint16_t channel = 0);

  /// Sets the log of servers that are made later, which `os` must outlive. `use_OTEL` is ignored.
  static void setupTelemetry(bool use_OTEL, std::ostream* os);
  /// Goes back to the standard error stream.
  static void shutdownTelemetry();
  /// Takes an OR of the CUOBJ_LOG_PATH flags. Only errors are logged by default.
  static void setTelemFlags(unsigned flags);
  /// The form of version 2.x. `traced_operations` is ignored.
  static void setTelemFlags(unsigned flags, unsigned traced_operations);
};

#endif
