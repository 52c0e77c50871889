#include <functional>

#include "http/endpoint.hpp"
#include "http/listener.hpp"
#include "protocol/chunked.hpp"
#include "protocol/s3.hpp"
#include "store/store.hpp"

namespace b {
namespace {

/// Starts a request to the upstream, on a new connection or on any.
using Send = std::function<std::unique_ptr<Exchange>(bool new_connection)>;

/// Whether the request has the same effect and the same answer if it arrives twice.
bool is_repeatable(const Request& request) {
  if (request.method == "GET" || request.method == "HEAD") return true;
  return request.method != "POST" && !request.headers.has("if-match") && !request.headers.has("if-none-match");
}

/// Holds back the last byte until finish(). The upstream commits only a body of the full Content-Length, so a request
/// that is abandoned, or whose checksum turns out wrong, leaves the object as it was (ERR-4).
class Forwarding : public Exchange {
 public:
  Forwarding(std::unique_ptr<Exchange> upstream, uint64_t length)
      : upstream_(std::move(upstream)), remaining_(length) {}

  bool write(std::string_view bytes) override {
    remaining_ -= bytes.size();
    if (remaining_ == 0 && !bytes.empty()) {
      held_ = bytes.back();
      bytes.remove_suffix(1);
    }
    return wanted_ = upstream_->write(bytes);
  }
  void set_trailer(const Headers& trailer) override { upstream_->set_trailer(trailer); }

  Response finish() override {
    if (wanted_) upstream_->write(held_);
    Response response = upstream_->finish();
    if (response.ok() && (!wanted_ || remaining_ > 0)) throw Failure("it answered before it had the whole body");
    response.headers.remove_hop_by_hop();
    response.headers.remove_prefixed("x-amz-rdma-");
    return response;
  }

 private:
  std::unique_ptr<Exchange> upstream_;
  uint64_t remaining_;
  std::string held_;
  bool wanted_ = true;
};

/// A checksum that comes in a trailer is too late for a header, so it goes on in a trailer.
class Chunking : public Exchange {
 public:
  Chunking(std::unique_ptr<Exchange> upstream, ChunkEncoder encoder)
      : upstream_(std::move(upstream)), encoder_(std::move(encoder)) {}
  bool write(std::string_view bytes) override { return upstream_->write(encoder_.encode(bytes)); }
  void set_trailer(const Headers& trailer) override { end_ = encoder_.finish(trailer); }
  Response finish() override {
    upstream_->write(end_);
    return upstream_->finish();
  }

 private:
  std::unique_ptr<Exchange> upstream_;
  ChunkEncoder encoder_;
  std::string end_;
};

/// A repeatable request, which is sent once more if its connection is lost while the body so far is still at hand.
/// That happens when the upstream drops a kept connection. A larger body waits for 100 Continue, so the loss shows
/// early.
class Resending : public Exchange {
 public:
  explicit Resending(Send send) : send_(std::move(send)), upstream_(send_(false)) {}

  bool write(std::string_view bytes) override {
    const bool wanted = attempt([&] { return upstream_->write(bytes); });
    if (sent_ && sent_->size() + bytes.size() > max_kept_bytes) sent_.reset();
    if (sent_) *sent_ += bytes;
    return wanted;
  }
  void set_trailer(const Headers& trailer) override { trailer_ = trailer; }
  Response finish() override {
    return attempt([&] {
      if (trailer_) upstream_->set_trailer(*trailer_);
      return upstream_->finish();
    });
  }

 private:
  template <typename Step>
  std::invoke_result_t<Step> attempt(Step step) {
    try {
      return step();
    } catch (const Failure& failure) {
      if (failure.kind != Failure::Kind::lost || !sent_) throw;
    }
    upstream_ = send_(true);
    upstream_->write(*std::exchange(sent_, std::nullopt));
    return step();
  }

  static constexpr size_t max_kept_bytes = 1 << 20;
  Send send_;
  std::unique_ptr<Exchange> upstream_;
  std::optional<std::string> sent_ = "";
  std::optional<Headers> trailer_;
};

/// A body whose start has been read already.
class ReadAhead : public Source {
 public:
  ReadAhead(std::unique_ptr<Source> body, size_t bytes)
      : start_(source_of(body->text(bytes))), rest_(std::move(body)) {}
  size_t read(std::span<char> into) override {
    const size_t count = start_->read(into);
    return count > 0 ? count : rest_->read(into);
  }

 private:
  std::unique_ptr<Source> start_;
  std::unique_ptr<Source> rest_;
};

/// A GET, which is sent again if it breaks off early, before the client has seen any of it. Garage does that after
/// an object's first block, of 1 MiB, when a PUT has just replaced the object (CON-3).
class Fetching : public Exchange {
 public:
  explicit Fetching(Send send) : send_(std::move(send)) {}
  bool write(std::string_view) override { return true; }
  Response finish() override {
    for (int attempt = 1;; ++attempt) {
      Response response = send_(false)->finish();
      try {
        response.body =
            std::make_unique<ReadAhead>(std::move(response.body), std::min(read_ahead, response.length.value_or(0)));
        return response;
      } catch (const Failure& failure) {
        if (failure.kind != Failure::Kind::lost || attempt == max_attempts) throw;
      }
    }
  }

 private:
  static constexpr uint64_t read_ahead = (1 << 20) + 1;
  static constexpr int max_attempts = 32;
  Send send_;
};

class UpstreamStore : public Store {
 public:
  UpstreamStore(std::string_view url, Credentials credentials, const std::string& ca_file)
      : endpoint_(url, ca_file), credentials_(std::move(credentials)) {}

  std::unique_ptr<Exchange> begin(Request request) override {
    request.headers.remove_hop_by_hop();
    request.headers.set("Host", endpoint_.host());
    const uint64_t length = request.length.value();
    std::optional<ChunkEncoder> encoder;
    if (request.method == "PUT" && request.headers.has(trailer_header)) {
      encoder.emplace(request);
    } else {
      request.headers.remove(trailer_header);
    }
    sign(request, credentials_, std::time(nullptr));
    const auto send = [=, this](bool new_connection) {
      auto exchange = endpoint_.begin(request, {.deadline = {.cancelled = http::client_has_left()},
                                                .patience = std::chrono::seconds(60),
                                                .may_resend = request.length == 0,
                                                .new_connection = new_connection});
      if (encoder) exchange = std::make_unique<Chunking>(std::move(exchange), *encoder);
      return std::make_unique<Forwarding>(std::move(exchange), length);
    };
    if (request.method == "GET" && length == 0) return std::make_unique<Fetching>(send);
    if (is_repeatable(request)) return std::make_unique<Resending>(send);
    return send(true);  // It cannot be sent twice, so it takes no connection that the upstream may have dropped.
  }

  void check_destination(const Request& put) override {
    const bool is_part = put.query.contains("uploadId");
    Request probe{.method = is_part ? "GET" : "HEAD", .path = is_part ? put.path : "/" + put.bucket()};
    if (is_part) probe.query = {{"uploadId", put.parameter("uploadId")}, {"max-parts", "1"}};
    probe.headers.add(payload_hash_header, unsigned_payload);
    const Response response = begin(probe)->finish();
    const auto codes = xml_select(response.body->text(16 << 10), "/Error/Code");
    // Any other error may only mean that the credential cannot list. The PUT itself will tell.
    if (response.status != 404) return;
    throw S3Error(404, codes.empty() ? "NoSuchBucket" : codes[0], "The bucket or the upload does not exist.");
  }

  size_t parallel_requests() const override { return 8; }

 private:
  http::Endpoint endpoint_;
  Credentials credentials_;
};

}  // namespace

std::unique_ptr<Store> make_upstream_store(std::string_view url, Credentials credentials, const std::string& ca_file) {
  return std::make_unique<UpstreamStore>(url, std::move(credentials), ca_file);
}

}  // namespace b
