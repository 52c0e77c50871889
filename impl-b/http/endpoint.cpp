#include "http/endpoint.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <mutex>

#include "base/text.hpp"

namespace b::http {

/// libcurl keeps a connection in the multi handle that made it, so this keeps those.
class ConnectionPool {
 public:
  struct Connection {
    std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
    curl_socket_t socket = CURL_SOCKET_BAD;
  };

  Connection take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return {};
    Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }
  void give_back(Connection connection) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < max_idle) idle_.push_back(std::move(connection));
  }

 private:
  static constexpr size_t max_idle = 64;
  std::mutex mutex_;
  std::vector<Connection> idle_;
};

namespace {

constexpr size_t max_response_head_bytes = 256 << 10;
constexpr long buffer_bytes = 256 << 10;

/// One request. libcurl runs only inside the calls below, on the caller's thread, so a slow caller slows the peer.
class Transfer : public Source {
 public:
  Transfer(std::shared_ptr<ConnectionPool> pool, const std::string& url, const std::string& ca_file,
           const Request& request, const SendOptions& options)
      : pool_(std::move(pool)),
        options_(options),
        connection_(options.new_connection ? ConnectionPool::Connection{} : pool_->take()) {
    if (!connection_.multi || !easy_) throw Failure("libcurl is out of memory");
    add_headers(request.headers);
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    if (!ca_file.empty()) {
      set(CURLOPT_CAINFO, ca_file.c_str());
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_BUFFERSIZE, buffer_bytes);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (request.method == "PUT" || request.method == "POST" || request.length != 0) {
      set(CURLOPT_UPLOAD, 1L);
      set(CURLOPT_INFILESIZE_LARGE, request.length ? static_cast<curl_off_t>(*request.length) : -1);
    }
    // Waiting for 100 Continue lets a refusal arrive before a large body is sent in vain.
    add_line(request.length > uint64_t{1} << 20 ? "Expect: 100-continue" : "Expect:");
    add_line("Accept:");
    set(CURLOPT_HTTPHEADER, lines_.get());
    set(CURLOPT_SOCKOPTFUNCTION, on_socket);
    set(CURLOPT_PREREQFUNCTION, on_send);
    set(CURLOPT_READFUNCTION, on_upload);
    set(CURLOPT_HEADERFUNCTION, on_header);
    set(CURLOPT_WRITEFUNCTION, on_body);
    for (const auto option :
         {CURLOPT_SOCKOPTDATA, CURLOPT_PREREQDATA, CURLOPT_READDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA})
      set(option, this);
    curl_multi_add_handle(connection_.multi.get(), easy_.get());
  }

  ~Transfer() override {
    curl_multi_remove_handle(connection_.multi.get(), easy_.get());
    easy_.reset();
    pool_->give_back(std::move(connection_));
  }

  bool write(std::string_view bytes) {
    outgoing_ = bytes;
    run_until([&] { return outgoing_.empty() || answered_; });
    outgoing_ = {};
    return !answered_;
  }

  Response head() {
    sent_all_ = true;
    run_until([&] { return answered_; });
    if (!answered_) throw Failure(Failure::Kind::lost, "the response ended within its headers");
    if (!head_.headers.has("transfer-encoding"))
      head_.length = parse_number(head_.headers.get("content-length").value_or(""));
    return std::move(head_);
  }

  size_t read(std::span<char> into) override {
    if (consumed_ == incoming_.size()) {
      incoming_.clear();
      consumed_ = 0;
      run_until([&] { return !incoming_.empty(); });
    }
    const size_t count = incoming_.copy(into.data(), into.size(), consumed_);
    consumed_ += count;
    return count;
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    if (curl_easy_setopt(easy_.get(), option, value) != CURLE_OK) throw Failure("libcurl refused an option");
  }

  void add_line(const std::string& line) {
    curl_slist* lines = curl_slist_append(lines_.get(), line.c_str());
    if (!lines) throw Failure("libcurl is out of memory");
    if (!lines_) lines_.reset(lines);
  }

  void add_headers(const Headers& headers) {
    for (const auto& [name, value] : headers.fields) {
      if (!is_header(name, value)) throw Failure("a header holds a character that HTTP cannot carry");
      add_line(value.empty() ? name + ";" : name + ": " + value);
    }
  }

  /// Returns when `ready` holds or the response is complete. Throws if the transfer fails first.
  template <typename Condition>
  void run_until(Condition ready) {
    const Deadline deadline{std::min(options_.deadline.at, Clock::now() + options_.patience),
                            options_.deadline.cancelled};
    if (std::exchange(paused_, false) && !result_) curl_easy_pause(easy_.get(), CURLPAUSE_CONT);
    while (!ready() && !result_) {
      deadline.check();
      int count = 0;
      if (curl_multi_perform(connection_.multi.get(), &count) != CURLM_OK) throw Failure("libcurl failed");
      if (const CURLMsg* message = curl_multi_info_read(connection_.multi.get(), &count))
        result_ = message->data.result;
      if (ready() || result_) break;
      if (answered_) acknowledge();
      curl_multi_poll(connection_.multi.get(), nullptr, 0, static_cast<int>(Deadline::tick.count()), nullptr);
    }
    if (ready() || result_ == CURLE_OK) return;
    if (result_ == CURLE_PEER_FAILED_VERIFICATION || result_ == CURLE_SSL_CACERT_BADFILE)
      throw Failure("the server's certificate is not trusted for that host; see --ca-file");
    throw Failure(Failure::Kind::lost, fmt::format("no complete response: {}", sends_ > 1 && !options_.may_resend
                                                                                   ? "the connection closed"
                                                                                   : curl_easy_strerror(*result_)));
  }

  /// A server that leaves Nagle's algorithm on, as Garage does, holds a small body back until its headers are
  /// acknowledged. That would cost 40 ms a request.
  void acknowledge() const {
    const int on = 1;
    setsockopt(connection_.socket, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
  }

  static int on_socket(void* data, curl_socket_t socket, curlsocktype) {
    static_cast<Transfer*>(data)->connection_.socket = socket;
    return CURL_SOCKOPT_OK;
  }

  static int on_send(void* data, char*, char*, int, int) {
    auto& self = *static_cast<Transfer*>(data);
    return ++self.sends_ == 1 || self.options_.may_resend ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
  }

  static size_t on_upload(char* into, size_t, size_t room, void* data) {
    auto& self = *static_cast<Transfer*>(data);
    self.paused_ = self.outgoing_.empty() && !self.sent_all_;
    if (self.paused_) return CURL_READFUNC_PAUSE;
    const size_t count = self.outgoing_.copy(into, room);
    self.outgoing_.remove_prefix(count);
    return count;
  }

  static size_t on_header(char* bytes, size_t, size_t count, void* data) {
    auto& self = *static_cast<Transfer*>(data);
    if ((self.head_bytes_ += count) > max_response_head_bytes) return 0;
    if (self.answered_) return count;  // A trailer.
    const auto line = trim({bytes, count});
    if (line.empty()) {
      long status = 0;
      curl_easy_getinfo(self.easy_.get(), CURLINFO_RESPONSE_CODE, &status);
      self.head_.status = static_cast<int>(status);
      self.answered_ = status >= 200;
    } else if (line.starts_with("HTTP/")) {
      self.head_.headers = {};
    } else if (const size_t colon = line.find(':'); colon != line.npos) {
      self.head_.headers.add(line.substr(0, colon), trim(line.substr(colon + 1)));
    }
    return count;
  }

  static size_t on_body(char* bytes, size_t, size_t count, void* data) {
    static_cast<Transfer*>(data)->incoming_.append(bytes, count);
    return count;
  }

  std::shared_ptr<ConnectionPool> pool_;
  SendOptions options_;
  ConnectionPool::Connection connection_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_easy_init(), curl_easy_cleanup};
  std::optional<CURLcode> result_;
  int sends_ = 0;

  std::string_view outgoing_;
  bool paused_ = false;
  bool sent_all_ = false;

  Response head_{.length = std::nullopt};
  size_t head_bytes_ = 0;
  bool answered_ = false;
  std::string incoming_;
  size_t consumed_ = 0;
};

class TransferExchange : public Exchange {
 public:
  explicit TransferExchange(std::unique_ptr<Transfer> transfer) : transfer_(std::move(transfer)) {}
  bool write(std::string_view bytes) override { return transfer_->write(bytes); }
  Response finish() override {
    Response response = transfer_->head();
    response.body = std::move(transfer_);
    return response;
  }

 private:
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace

Endpoint::Endpoint(std::string_view url, std::string ca_file)
    : ca_file_(std::move(ca_file)), pool_(std::make_shared<ConnectionPool>()) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw Failure("libcurl did not start");
  if (url.ends_with('/')) url.remove_suffix(1);
  origin_ = url;
  if (url.starts_with("http://") || url.starts_with("https://")) host_ = url.substr(url.find("//") + 2);
  if (host_.empty() || host_.find_first_of("/?#@ ") != host_.npos) {
    throw Failure(fmt::format("expected http://HOST[:PORT] or https://HOST[:PORT], but got '{}'", url));
  }
}

std::unique_ptr<Exchange> Endpoint::begin(const Request& request, const SendOptions& options) const {
  std::string url = origin_ + percent_encode(request.path, true);
  if (!request.query.empty()) url += "?" + request.encoded_query();
  return std::make_unique<TransferExchange>(std::make_unique<Transfer>(pool_, url, ca_file_, request, options));
}

}  // namespace b::http
