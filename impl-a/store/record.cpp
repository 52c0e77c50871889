#include "store/record.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/digest.hpp"
#include "base/text.hpp"

namespace objwire::store {
namespace {

constexpr std::string_view kMagic = "OWA1";
constexpr std::size_t kFooterSize = 12;
constexpr std::size_t kMaxDescription = kMiB;

// Takes fields off the front. Once it has run short it gives empty ones, and is no longer good.
struct Cursor {
  std::string_view rest;
  bool good = true;

  std::string_view take(std::uint64_t size) {
    good = good && size <= rest.size();
    if (!good) return {};
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }
  std::uint64_t number() { return from_big_endian(take(8)); }
  std::string text() { return std::string(take(number())); }
};

std::string footer_for(std::string_view description) {
  return to_big_endian(description.size(), 4) + digest_of(Checksum::crc32c, description) + std::string(kMagic);
}

Result<ObjectInfo> read_description(int fd) {
  const Error damaged = fail(ErrorKind::system, "it is truncated, or is not an object's file");
  struct stat status{};
  if (fstat(fd, &status) != 0) return file_error("cannot examine an object's file");
  const auto file_size = static_cast<std::uint64_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || file_size < kFooterSize) return damaged;
  std::string footer(kFooterSize, '\0');
  TRY(read_at(fd, file_size - kFooterSize, mutable_bytes_of(footer)));
  const std::uint64_t length = from_big_endian(footer.substr(0, 4));
  if (length > std::min(kMaxDescription, file_size - kFooterSize)) return damaged;
  const std::uint64_t payload_size = file_size - kFooterSize - length;
  std::string description(length, '\0');
  TRY(read_at(fd, payload_size, mutable_bytes_of(description)));
  auto info = parse_description(description);
  if (footer != footer_for(description) || !info || info->size != payload_size) return damaged;
  return std::move(*info);
}

// Keys and stray files may have any name, and a message is one line. This form loses nothing.
std::string quoted_name(std::string_view name) { return percent_encode(name, "/ +=,:@"); }

Error misnamed(const std::string& path, const Record& record) {
  return damage(path, fmt::format("it holds another key, '{}'", quoted_name(record.info().key)));
}

}  // namespace

Error damage(const std::string& path, std::string_view reason) {
  return {ErrorKind::system, fmt::format("{} is damaged: {}", quoted_name(path), reason), 0, kDamaged};
}

Error naming(const ObjectName& name, Error error) {
  error.message = fmt::format("s3://{}/{}: {}", quoted_name(name.bucket), quoted_name(name.key), error.message);
  return error;
}

std::string encode_description(const ObjectInfo& info) {
  std::string bytes;
  const auto number = [&](std::uint64_t value) { bytes += to_big_endian(value, 8); };
  const auto text = [&](const std::string& value) { bytes += to_big_endian(value.size(), 8) + value; };
  text(info.key);
  number(info.size);
  text(info.etag);
  number(info.modified.time_since_epoch().count());
  number(info.headers.size());
  for (const auto& [name, value] : info.headers) {
    text(name);
    text(value);
  }
  number(info.part_sizes.size());
  for (std::uint64_t size : info.part_sizes) number(size);
  return bytes;
}

std::optional<ObjectInfo> parse_description(std::string_view bytes) {
  Cursor cursor{bytes};
  ObjectInfo info{cursor.text(), cursor.number(), cursor.text(),
                  std::chrono::sys_seconds(std::chrono::seconds(cursor.number()))};
  for (auto count = cursor.number(); count > 0 && cursor.good; --count) {
    info.headers.push_back({cursor.text(), cursor.text()});
  }
  for (auto count = cursor.number(); count > 0 && cursor.good; --count) info.part_sizes.push_back(cursor.number());
  if (!cursor.good || !cursor.rest.empty()) return std::nullopt;
  return info;
}

Result<void> write_description(int fd, const ObjectInfo& info) {
  const std::string description = encode_description(info);
  if (description.size() > kMaxDescription) return s3_error(400, "MetadataTooLarge", "The metadata is too large.");
  return write_all(fd, bytes_of(description + footer_for(description)));
}

Result<std::unique_ptr<Record>> Record::open(const std::string& path) {
  // Without O_NONBLOCK, a stray pipe would hold the thread for ever.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return nullptr;
  if (!file && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) return file_error("cannot open a file");
  auto info = file ? read_description(file.get()) : file_error("cannot open it");
  if (!info) return damage(path, info.error().message);
  return std::make_unique<Record>(std::move(file), std::move(*info));
}

Result<std::unique_ptr<Record>> open_object(const std::string& path) {
  auto record = TRY(Record::open(path));
  if (!record || path.ends_with('/' + sha256_hex(record->info().key))) return record;
  return misnamed(path, *record);
}

Result<std::unique_ptr<Record>> open_object(const std::string& path, const ObjectName& name) {
  auto record = Record::open(path);
  if (!record) return naming(name, record.error());
  if (!*record || (*record)->info().key == name.key) return record;
  return naming(name, misnamed(path, **record));
}

// A file never changes once it has its name, so a mapping of it is a stable loan.
std::optional<Loan> Record::lend(Range range) {
  const std::uint64_t skew = range.offset % sysconf(_SC_PAGESIZE);
  const std::size_t size = range.length + skew;
  void* start =
      mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file_.get(), static_cast<off_t>(range.offset - skew));
  if (start == MAP_FAILED) return std::nullopt;
  return Loan{{static_cast<const std::byte*>(start) + skew, range.length},
              std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
}

// A mapping keeps its file in being, so the inode's number cannot pass to another.
std::string Record::identity() const {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) return {};
  return fmt::format("{} {} {}", status.st_dev, status.st_ino, info_.etag);
}

}  // namespace objwire::store
