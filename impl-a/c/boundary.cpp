#include "c/boundary.hpp"

#include "base/message.hpp"
#include "objwire/cuda_memory.hpp"

namespace objwire::c {
namespace {

static_assert(static_cast<int>(ErrorKind::system) + 1 == OBJWIRE_ERROR_SYSTEM);
static_assert(static_cast<int>(ErrorCause::queue_expired) == OBJWIRE_CAUSE_QUEUE_EXPIRED);

struct OwnedError : objwire_error {
  Error error;
};

// Reporting this takes no memory.
objwire_error out_of_memory{OBJWIRE_ERROR_SYSTEM, OBJWIRE_CAUSE_OTHER, 0, "", "there is no memory left"};

Result<void> check_callback(int status) {
  if (status == 0) return {};
  return fail(ErrorKind::system, "the program's callback returned {}", status);
}

}  // namespace

objwire_error* export_error(const Error& error) noexcept try {
  auto owned = std::make_unique<OwnedError>();
  owned->error = error;
  owned->error.message = describe(error);
  owned->kind = static_cast<objwire_error_kind>(static_cast<int>(error.kind) + 1);
  owned->cause = static_cast<objwire_error_cause>(error.cause());
  owned->status = error.status;
  owned->code = owned->error.code.c_str();
  owned->message = owned->error.message.c_str();
  return owned.release();
} catch (const std::exception&) {
  return &out_of_memory;
}

Result<Headers> import_headers(const objwire_headers& headers) {
  Headers own;
  for (const objwire_header& header : TRY(array_of(headers.items, headers.count))) {
    TRY(require(header.name, header.value));
    own.emplace_back(header.name, header.value);
  }
  return normalized(std::move(own));
}

Result<Buffer> import_buffer(const objwire_buffer& buffer) {
  const auto memory = static_cast<unsigned>(buffer.memory);
  if (memory > OBJWIRE_MEMORY_CUDA) return fail(ErrorKind::invalid_argument, "{} is not a kind of memory", memory);
  return Buffer{buffer.data, buffer.size, memory == OBJWIRE_MEMORY_CUDA ? cuda_memory() : nullptr};
}

Result<Checksum> import_checksum(objwire_checksum checksum) {
  constexpr Checksum kKinds[] = {Checksum::crc32c, Checksum::crc32, Checksum::crc64nvme, Checksum::sha1,
                                 Checksum::sha256, Checksum::md5,   Checksum::none};
  const auto index = static_cast<unsigned>(checksum);
  if (index >= std::size(kKinds)) return fail(ErrorKind::invalid_argument, "{} is not a kind of checksum", index);
  return kKinds[index];
}

Result<RdmaConfig> import_rdma(const objwire_rdma_config* given) {
  const objwire_rdma_config from = TRY(whole(given));
  RdmaConfig config{.enabled = from.disabled == 0,
                    .dc = from.no_dc == 0,
                    .traffic_class = from.traffic_class,
                    .service_level = from.service_level,
                    .pkey_index = from.pkey_index};
  for (const char* name : TRY(array_of(from.devices, from.device_count))) config.devices.push_back(string_of(name));
  if (from.port != 0) config.port = from.port;
  if (from.gid_index) config.gid_index = *from.gid_index;
  if (from.dc_key) config.dc_key = *from.dc_key;
  return config;
}

std::optional<Range> import_range(const objwire_range* range) {
  return range ? std::optional(Range{range->offset, range->length}) : std::nullopt;
}

std::function<Result<void>(std::uint64_t, MutableBytes)> import_reader(objwire_reader read, void* user) {
  return [read, user](std::uint64_t offset, MutableBytes to) {
    return check_callback(read(user, offset, to.data(), to.size()));
  };
}

std::function<Result<void>(Bytes)> import_writer(objwire_writer write, void* user) {
  return [write, user](Bytes piece) { return check_callback(write(user, piece.data(), piece.size())); };
}

HeadersView::HeadersView(const Headers& headers) {
  for (const auto& [name, value] : headers) items_.push_back({name.c_str(), value.c_str()});
}

}  // namespace objwire::c

const char* objwire_version() { return OBJWIRE_VERSION; }

void objwire_error_free(objwire_error* error) {
  if (error != &objwire::c::out_of_memory) delete static_cast<objwire::c::OwnedError*>(error);
}
