#include "cli/copier.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "profile/profile.hpp"

namespace objwire::cli {
namespace {

constexpr Duration kSignalLatency{50};

Result<Headers> headers_in(const CopyOptions& options) {
  Headers headers;
  for (const std::string& text : options.headers) {
    const auto [name, value] = cut(text, ':');
    if (name == text) return fail(ErrorKind::invalid_argument, "expected 'NAME: VALUE', but got '{}'", printable(text));
    headers.emplace_back(to_lower(name), trim(value));
  }
  return headers;
}

Result<std::optional<Range>> byte_range(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const std::string_view span = text.starts_with("bytes=") ? cut(text, '=').second : text;
  const auto first = parse_number(cut(span, '-').first);
  const auto last = span.find('-') + 1 == span.size() ? INT64_MAX - 1 : parse_number(cut(span, '-').second);
  if (!first || !last || *last < *first || *last >= INT64_MAX) {
    return fail(ErrorKind::invalid_argument, "expected a range such as 0-1023 or 1024-, but got '{}'", printable(text));
  }
  return Range{*first, *last - *first + 1};
}

}  // namespace

std::string summary(const Report& report) {
  const std::string rdma = fmt::format("by RDMA ({})", report.rdma_route);
  const std::string http = fmt::format("over HTTP ({})", report.fallback_reason);
  if (report.bytes() == 0) return "0 bytes";
  if (report.rdma_bytes == 0 || report.http_bytes == 0) {
    return fmt::format("{} bytes {}", report.bytes(), report.rdma_bytes > 0 ? rdma : http);
  }
  return fmt::format("{} bytes {} and {} {}", report.rdma_bytes, rdma, report.http_bytes, http);
}

Result<std::unique_ptr<Copier>> Copier::create(const CopyOptions& options) {
  auto self = std::make_unique<Copier>(options);
  self->headers_ = TRY(headers_in(options));
  self->range_ = TRY(byte_range(options.range));
  const Profile profile = TRY(load_profile(options.profile));
  ClientConfig config = options.client;
  if (config.endpoint.empty()) config.endpoint = profile.endpoint;
  if (config.endpoint.empty()) {
    return fail(ErrorKind::invalid_argument, "there is no endpoint: give --endpoint-url, or set AWS_ENDPOINT_URL");
  }
  config.region = profile.region;
  config.credentials = [keys = TRY(profile.keys())] { return Result<Credentials>(keys); };
  config.max_attempts = options.max_attempts.value_or(profile.max_attempts.value_or(config.max_attempts));
  config.parallel = options.recursive ? 1 : options.parallel.value_or(1);
  if (options.debug) config.log = [own = self.get()](const std::string& line) { own->progress.print(line); };
  hold_stop_signals();
  self->client_ = TRY(Client::create(std::move(config)));
  self->watcher_ = std::jthread([own = self.get()](const std::stop_token& ended) { own->watch(ended); });
  return self;
}

void Copier::watch(const std::stop_token& ended) {
  while (!ended.stop_requested()) {
    if (!wait_for_stop(kSignalLatency)) continue;
    const std::lock_guard lock(mutex_);
    stop_.raise();
    for (const Call& call : calls_) call.cancel();
  }
}

Result<Report> Copier::run(const std::function<Result<Call>(CallOptions)>& start) {
  std::uint64_t counted = 0;
  bool sized = options_.recursive;
  const auto advance = [&](std::uint64_t done, std::uint64_t total) {
    progress.add(done - std::exchange(counted, done), std::exchange(sized, true) ? 0 : total);
  };
  std::unique_lock lock(mutex_);
  TRY(Deadline{.cancel = &stop_}.check());
  const auto call = calls_.insert(calls_.end(), TRY(start({.progress = advance})));
  lock.unlock();
  Result<Report> result = call->wait();
  lock.lock();
  calls_.erase(call);
  return result;
}

Result<Report> Copier::get(const ObjectName& name, const std::string& file) {
  const GetRequest request{.name = name, .range = range_, .headers = headers_, .verify = options_.verify};
  Output output;
  TRY(output.open(file));
  const Sink sink = [&](Bytes piece) { return output.write(piece); };
  Report report = TRY(run([&](CallOptions call) { return client_->start_get(request, sink, std::move(call)); }));
  TRY(output.commit());
  return report;
}

Result<Report> Copier::put(const std::string& file, const ObjectName& name) {
  const PutRequest request{name, headers_, checksum_named(options_.checksum).value_or(Checksum::none)};
  const Source source = TRY(open_input(file, stop_));
  return run([&](CallOptions call) { return client_->start_put(request, source, std::move(call)); });
}

Result<ListPage> Copier::list(const ListRequest& request) {
  return TRY(run([&](CallOptions call) { return client_->start_list(request, std::move(call)); })).page;
}

}  // namespace objwire::cli
