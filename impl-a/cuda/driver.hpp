// The few calls of the CUDA driver that are needed, declared from its API reference and found at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.hpp"

namespace objwire::cuda {

using Status = int;  ///< 0 is success.
using Address = std::uint64_t;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;

struct Driver {
  Status (*init)(unsigned flags);
  Status (*error_text)(Status, const char** text);
  Status (*device_at)(int* device, int ordinal);
  Status (*device_name)(char* name, int capacity, int device);
  Status (*device_attribute)(int* value, int attribute, int device);
  Status (*retain_primary)(Context*, int device);
  Status (*push)(Context);
  Status (*pop)(Context*);
  Status (*context_id)(Context, std::uint64_t* id);
  Status (*pointer_attributes)(unsigned count, const int* attributes, void* const* values, Address);
  Status (*set_pointer_attribute)(const void* value, int attribute, Address);
  Status (*export_range)(void* handle, Address, std::size_t size, int type, std::uint64_t flags);
  Status (*flush_writes)(int target, int scope);
  Status (*create_stream)(Stream*, unsigned flags);
  Status (*await_stream)(Stream);
  Status (*copy_in)(Address to, const void* from, std::size_t size, Stream);
  Status (*copy_out)(void* to, Address from, std::size_t size, Stream);
  Status (*allocate)(Address*, std::size_t size);
  Status (*free)(Address);
  /// These two are null before CUDA 12.1.
  Status (*context_flags)(unsigned* flags);
  Status (*set_context_flags)(unsigned flags);

  /// "`action`: the driver's reason", unless the status is success.
  Result<void> check(Status status, std::string_view action) const;
  /// A GPU's primary context, which is then kept until the process ends.
  Result<Context> primary_context(int ordinal) const;
};

/// Loads and starts the driver, the first time.
const Result<Driver>& driver();

/// Makes a context the thread's current one, and then puts back the one before.
class Entered {
 public:
  Entered(const Driver& driver, Context context) : driver_(driver), status_(driver.push(context)) {}
  ~Entered() {
    Context left = nullptr;
    if (status_ == 0) driver_.pop(&left);
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

  Result<void> check() const { return driver_.check(status_, "cannot enter a CUDA context"); }

 private:
  const Driver& driver_;
  Status status_;
};

}  // namespace objwire::cuda
