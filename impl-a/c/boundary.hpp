// Turning C's values into ours and back. Nothing that is thrown gets past it.
#pragma once

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "objwire/memory.hpp"
#include "objwire/objwire.h"
#include "objwire/types.hpp"

namespace objwire::c {

objwire_error* export_error(const Error& error) noexcept;

template <typename Body>
objwire_error* guard(const Body& body) noexcept try {
  const Result<void> done = body();
  return done ? nullptr : export_error(done.error());
} catch (const std::exception& exception) {
  return export_error({ErrorKind::system, exception.what()});
}

template <typename... Pointers>
Result<void> require(Pointers... pointers) {
  if ((pointers && ...)) return {};
  return fail(ErrorKind::invalid_argument, "an argument that is needed is NULL");
}

/// The caller's structure, at this release's size. A program that was built against a later release is served as long
/// as it leaves the later fields at zero.
template <typename T>
Result<T> whole(const T* given) {
  constexpr std::size_t kLargest = 4096;
  T own{};
  if (!given) return own;
  if (given->struct_size < sizeof(std::size_t) || given->struct_size > kLargest) {
    return fail(ErrorKind::invalid_argument, "set struct_size to the structure's sizeof; it is {}", given->struct_size);
  }
  const Bytes bytes(reinterpret_cast<const std::byte*>(given), given->struct_size);
  const std::size_t known = std::min(bytes.size(), sizeof(T));
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte one) { return one != std::byte{}; })) {
    return fail(ErrorKind::invalid_argument, "the structure sets a field that objwire {} does not have",
                OBJWIRE_VERSION);
  }
  std::memcpy(&own, given, known);
  return own;
}

template <typename T>
Result<std::span<const T>> array_of(const T* items, std::size_t count) {
  if (count > 0) TRY(require(items));
  return std::span(items, count);
}

inline std::string string_of(const char* text) { return text ? text : ""; }
/// The names come back in lower case.
Result<Headers> import_headers(const objwire_headers& headers);
Result<Buffer> import_buffer(const objwire_buffer& buffer);
Result<Checksum> import_checksum(objwire_checksum checksum);
Result<RdmaConfig> import_rdma(const objwire_rdma_config* given);
std::optional<Range> import_range(const objwire_range* range);
std::function<Result<void>(std::uint64_t, MutableBytes)> import_reader(objwire_reader read, void* user);
std::function<Result<void>(Bytes)> import_writer(objwire_writer write, void* user);

/// C's view of headers, which outlive it.
class HeadersView {
 public:
  HeadersView() = default;
  explicit HeadersView(const Headers& headers);
  objwire_headers get() const { return {items_.data(), items_.size()}; }

 private:
  std::vector<objwire_header> items_;
};

}  // namespace objwire::c
