#include "client/context.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace objwire::client {
namespace {

constexpr Duration kControlBound{5000};
constexpr std::size_t kUsualParallel = 4;
constexpr std::uint64_t kMaxStaged = 32 * kMiB;
constexpr std::uint64_t kLeastPinnedPiece = 256 * kKiB;

bool is_reserved(std::string_view name) {
  constexpr std::string_view kNames[] = {"authorization",
                                         "connection",
                                         "content-length",
                                         "content-md5",
                                         "expect",
                                         "host",
                                         "transfer-encoding",
                                         "x-amz-content-sha256",
                                         "range",
                                         "x-amz-date",
                                         "x-amz-security-token",
                                         "x-amz-copy-source",
                                         "x-amz-trailer",
                                         "if-range",
                                         "x-amz-decoded-content-length"};
  return std::ranges::count(kNames, name) > 0 || name.starts_with("x-amz-rdma-") ||
         (name.starts_with("x-amz-checksum-") && name != "x-amz-checksum-mode");
}

}  // namespace

Job::Job(Context& shared, const CallOptions& options, const Signal* cancel)
    : context(shared), deadline{.cancel = cancel}, options_(options) {
  constexpr Duration kForEver = std::chrono::years(10);
  if (options.deadline) deadline = deadline.within(std::min(*options.deadline, kForEver));
}

Duration Job::control_time() const { return std::min(context.config.timeout, kControlBound); }

std::shared_ptr<Session> Job::session(const Credentials& credentials) {
  if (hello_failed_ || context.paths.size() == 0) return nullptr;
  const auto found = context.greeter.session(credentials, deadline.within(control_time()));
  hello_failed_ = !found;
  return found ? *found : nullptr;
}

Result<Split> Job::split(std::uint64_t size, const Buffer* buffer, std::uint64_t least) {
  Split split{std::min(context.config.part_size, buffer ? kMaxWindow : kMaxStaged), context.config.parallel};
  if (split.parallel == 0) split.parallel = buffer ? kUsualParallel : 1;
  const Credentials credentials = TRY(context.config.credentials());
  if (const auto current = session(credentials); current && current->welcome.limits.max_transfer_bytes >= least) {
    split.piece_size = std::min(split.piece_size, current->welcome.limits.max_transfer_bytes);
  }
  // A standing registration is pinned already, and a device's memory does not count against the limit.
  if (standing || (buffer && buffer->kind)) return split;
  // Half of the limit is left for the queues of the card, which count too, and for other calls.
  const auto limit = context.pinning_limit(2 * std::min(size, split.piece_size * split.parallel));
  const std::uint64_t pinned = std::max(limit.value_or(0) / 2, least);
  if (!limit || pinned < kLeastPinnedPiece || pinned >= *limit) return split;
  split.piece_size = std::min(split.piece_size, pinned);
  split.parallel = std::min<std::size_t>(split.parallel, pinned / split.piece_size);
  return split;
}

void Job::advance(std::uint64_t total) const {
  if (options_.progress) options_.progress(report.bytes(), total);
}

Result<void> Job::plain_once(const Request& request, const Take& take) {
  const Credentials credentials = TRY(context.config.credentials());
  Response response = TRY(context.remote->send(request, credentials, deadline));
  return response.head.successful() ? take(response) : response.error();
}

Result<void> Job::plain(const Request& request, const Take& take, Retries& retries) {
  while (true) {
    auto done = plain_once(request, take);
    if (done || !is_passing(done.error()) || !retries.has_another()) return done;
    TRY(retries.back_off(done.error()));
  }
}

Result<void> Job::plain(const Request& request, const Take& take) {
  Retries retries(context.config, deadline);
  return plain(request, take, retries);
}

Result<void> validate(const ObjectName& name, const Headers& headers) {
  if (name.bucket.empty() || name.bucket.find('/') != name.bucket.npos || !protocol::check_key(name.key)) {
    return fail(ErrorKind::invalid_argument, "expected a bucket, and a key of 1 to 1024 bytes of UTF-8");
  }
  for (const auto& [key, value] : headers) {
    if (!is_valid_header(key, value)) {
      return fail(ErrorKind::invalid_argument, "the header '{}' is not valid; names are in lower case", printable(key));
    }
    if (is_reserved(key)) return fail(ErrorKind::invalid_argument, "the header '{}' is the client's own to set", key);
  }
  return {};
}

}  // namespace objwire::client
