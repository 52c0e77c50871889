#include "store/check.hpp"

#include <algorithm>

#include "base/message.hpp"
#include "store/disk.hpp"
#include "store/index.hpp"
#include "store/record.hpp"

namespace objwire::store {
namespace {

constexpr std::size_t kKeysAtOnce = 1000;
// Damaged files wait for one pass over the index, which finds their keys. This bounds their memory.
constexpr std::size_t kMostUnnamed = 100000;

// A digest that was stored with a payload: of the whole, or of its parts' digests if that ends in "-COUNT".
class Expected {
 public:
  Expected(Checksum kind, std::string stored, bool is_etag)
      : kind_(kind), stored_(std::move(stored)), is_etag_(is_etag), digest_(kind) {}

  void update(Bytes bytes) { digest_.update(bytes); }
  void end_part() {
    if (composite()) parts_ += std::exchange(digest_, Digest(kind_)).finish();
  }
  bool matches() {
    const std::string raw = composite() ? digest_of(kind_, parts_) : digest_.finish();
    return cut(stored_, '-').first == (is_etag_ ? to_hex(raw) : to_base64(raw));
  }
  /// The ETag of an upload is made from its parts' ETags, and those of RDMA PUTs need not be MD5s.
  bool conclusive() const { return !(is_etag_ && composite()); }
  std::string name() const { return is_etag_ ? "ETag" : fmt::format("{} checksum", name_of(kind_)); }

 private:
  bool composite() const { return stored_.find('-') != stored_.npos; }

  Checksum kind_;
  std::string stored_;
  bool is_etag_;
  Digest digest_;
  std::string parts_;
};

std::optional<Expected> expected_for(const ObjectInfo& info) {
  for (Checksum kind : kChecksums) {
    const auto stored = find_header(info.headers, fmt::format("x-amz-checksum-{}", name_of(kind)));
    if (stored) return Expected(kind, *stored, false);
  }
  std::string etag = info.etag;
  std::erase(etag, '"');
  const auto [digits, count] = cut(etag, '-');
  const bool md5 = digits.size() == 2 * digest_size(Checksum::md5) && from_hex(digits);
  if (!md5 || count.empty() != info.part_sizes.empty()) return std::nullopt;
  return Expected(Checksum::md5, etag, true);
}

class Checker {
 public:
  Checker(const std::string& root, const std::function<void(const std::string&)>& report)
      : layout_{root}, report_(report) {
    auto table = KeyTable::open(layout_.index(), {.read_only = true});
    if (table) index_ = std::move(*table);
  }

  Result<CheckTotals> run() {
    const auto visit = [&](const std::string& entry) -> Result<void> {
      if (const auto bucket = layout_.bucket_in(entry)) return check_bucket(*bucket);
      return note_stray(layout_.buckets() + '/' + entry);
    };
    TRY(for_each_name(layout_.buckets(), visit));
    return totals_;
  }

 private:
  // A server may have removed it meanwhile.
  Result<void> note_stray(const std::string& path) {
    return exists(path) ? note(damage(path, "it is no part of the store")) : Result<void>();
  }

  // Reports damage, and passes on any other error.
  Result<void> note(const Error& error, const std::optional<ObjectName>& name = std::nullopt) {
    if (error.code != kDamaged) return error;
    ++totals_.damaged;
    report_(name ? naming(*name, error).message : error.message);
    return {};
  }

  Result<void> verify(const ObjectName& name, Record& record, const std::string& path) {
    const ObjectInfo& info = record.info();
    auto expected = expected_for(info);
    if (!expected) {
      ++totals_.unverified;
      return {};
    }
    std::uint64_t offset = 0;
    for (std::uint64_t size : info.part_sizes.empty() ? std::vector{info.size} : info.part_sizes) {
      for (const std::uint64_t end = offset + size; offset < end;) {
        const MutableBytes piece = mutable_bytes_of(buffer_).first(std::min(buffer_.size(), end - offset));
        if (const auto read = record.read(offset, piece); !read) return note(damage(path, read.error().message), name);
        expected->update(piece);
        offset += piece.size();
      }
      expected->end_part();
    }
    if (expected->matches()) {
      ++totals_.verified;
      return {};
    }
    if (expected->conclusive()) return note(damage(path, "the payload does not match its " + expected->name()), name);
    ++totals_.unverified;
    report_(naming(name, {.message = "it has no checksum, and its ETag is not made from its parts' MD5s. It is "
                                     "damaged, unless a part came by RDMA"})
                .message);
    return {};
  }

  Result<void> check_bucket(const std::string& bucket) {
    const std::string directory = layout_.bucket(bucket);
    const auto about = Record::open(directory + kAbout);
    if (!about) TRY(note(about.error()));
    for (const char* child : {kAbout, "/objects", "/uploads"}) {
      if (!exists(directory + child) && exists(directory)) TRY(note(damage(directory + child, "it is missing")));
    }
    const auto visit = [&](const std::string& entry) -> Result<void> {
      if (entry == "about") return {};
      if (entry == "objects") return check_objects(bucket);
      if (entry != "uploads") return note_stray(directory + '/' + entry);
      return for_each_name(layout_.uploads(bucket), [&](const std::string& id) { return check_upload(bucket, id); });
    };
    return for_each_name(directory, visit);
  }

  Result<void> check_objects(const std::string& bucket) {
    const bool covered = index_covers(bucket);
    std::map<std::string, Error> unnamed;
    const auto visit = [&](const std::string& file) -> Result<void> {
      const std::string path = layout_.objects(bucket) + '/' + file;
      const auto record = open_object(path);
      if (!record) {
        unnamed.emplace(file, record.error());
        return unnamed.size() < kMostUnnamed ? Result<void>() : name_and_note(bucket, std::exchange(unnamed, {}));
      }
      if (!*record) return {};
      const ObjectName name{bucket, (*record)->info().key};
      if (covered && !is_indexed(name) && index_covers(bucket)) {
        TRY(note(damage(layout_.index(), "it lacks this key. Delete it while no server runs"), name));
      }
      return verify(name, **record, path);
    };
    TRY(for_each_name(layout_.objects(bucket), visit));
    return name_and_note(bucket, std::move(unnamed));
  }

  bool index_covers(const std::string& bucket) {
    if (!index_) return false;
    const auto stamps = index_->stamps();
    return stamps && stamps->contains(bucket) && stamps->at(bucket) == stamp_of(layout_.objects(bucket));
  }

  bool is_indexed(const ObjectName& name) {
    const auto keys = index_->keys_from(name.bucket, name.key, 1);
    return keys && *keys == std::vector{name.key};
  }

  // A damaged file may have lost its key, but its name is the hash of one that the index has.
  Result<void> name_and_note(const std::string& bucket, std::map<std::string, Error> unnamed) {
    for (std::string from; index_ && !unnamed.empty();) {
      const auto keys = index_->keys_from(bucket, from, kKeysAtOnce);
      if (!keys || keys->empty()) break;
      for (const std::string& key : *keys) {
        if (const auto found = unnamed.extract(sha256_hex(key))) TRY(note(found.mapped(), ObjectName{bucket, key}));
      }
      from = keys->back() + '\0';
    }
    for (const auto& [file, error] : unnamed) TRY(note(error));
    return {};
  }

  Result<void> check_upload(const std::string& bucket, const std::string& id) {
    const std::string directory = layout_.upload(bucket, id);
    const auto about = Record::open(directory + kAbout);
    if (!about) return note(about.error());
    if (!*about) return note_stray(directory);
    const ObjectName name{bucket, (*about)->info().key};
    const auto visit = [&](const std::string& file) -> Result<void> {
      const std::string path = directory + '/' + file;
      if (file == "about" || file == "joined") return {};
      const auto [number, suffix] = cut(file, '.');
      if (!parse_number(number) || (number != file && suffix != "joined")) return note_stray(path);
      const auto part = Record::open(path);
      if (!part) return note(part.error(), name);
      if (!*part) return {};
      if ((*part)->info().key != name.key) return note(damage(path, "it is a part of another key"), name);
      if (suffix.empty()) return verify(name, **part, path);
      ++totals_.unverified;
      return {};
    };
    return for_each_name(directory, visit);
  }

  const Layout layout_;
  const std::function<void(const std::string&)>& report_;
  std::unique_ptr<KeyTable> index_;  ///< Null if it cannot be read.
  std::string buffer_ = std::string(kMiB, '\0');
  CheckTotals totals_;
};

}  // namespace

Result<CheckTotals> check(const std::string& root, const std::function<void(const std::string&)>& report) {
  TRY(expect_store(root));
  return Checker(root, report).run();
}

}  // namespace objwire::store
