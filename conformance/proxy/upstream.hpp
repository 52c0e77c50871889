// Everything that a case sends to its server goes through here, and is recorded.
#pragma once

#include <functional>
#include <map>

#include "peers/peers.hpp"
#include "proxy/recorder.hpp"
#include "wire/s3.hpp"

namespace objwire::run {

/// The case cannot show what it is about. It is tried again if that may have been bad luck.
struct Skip : std::runtime_error {
  explicit Skip(const std::string& why, bool passing = false) : std::runtime_error(why), transient(passing) {}
  bool transient;
};

/// How a request is signed.
struct Signer {
  trace::Signing signing = trace::Signing::valid;
  bool second_credential = false;
  bool presigned = false;
};

/// Thread-safe.
class Upstream {
 public:
  /// With `builtin`, requests go to that server, and otherwise to the lab's endpoint.
  /// `on_overdue` is called when an answer is late, and has to let go of every operation that the case holds.
  Upstream(Lab& lab, Recorder& recorder, peers::Server* builtin, std::function<void()> on_overdue)
      : bucket(lab.bucket),
        region(lab.credentials.region),
        lab_(lab),
        recorder_(recorder),
        builtin_(builtin),
        on_overdue_(std::move(on_overdue)) {}

  /// These are the lab's, unless the case changes them before its first step.
  std::string bucket;
  std::string region;

  /// Tells it of a payload that the case is about to store, so that it knows how long a body can be.
  void expect_payload(std::uint64_t size);
  /// A body that is longer than this cannot be a right one, nor one that is wrong in any interesting way.
  std::uint64_t body_limit() const;
  /// The same for all the bodies that a client sends in the case, its retries included.
  std::uint64_t total_body_limit() const;
  /// Whether the server has left a request unanswered for the whole of its time.
  bool hung() const { return hung_; }

  /// Adds Host and signs, with the flaw that `signing` names.
  void sign(trace::Request& request, trace::Signing signing = trace::Signing::valid) const {
    sign(request, Signer{signing});
  }
  void sign(trace::Request& request, const Signer& signer) const;

  /// Records an exchange, and returns its place in `served`.
  std::size_t open(trace::Exchange exchange);
  /// Sends it, on `connection` if there is one, and records the response.
  std::optional<trace::Response> send(std::size_t index, io::HttpConnection* connection = nullptr);
  /// The runner has hung up on it, so the lack of a response is not the server's doing.
  void abandon(std::size_t index);

  /// Kills the server and starts it again. New requests wait for that.
  void restart();

  /// Signs, records and sends a plain request.
  std::size_t exchange(trace::Request request, const std::string& step = "", const Signer& signer = {});
  /// The same, for one that the case cannot go on without.
  trace::Response must(trace::Request request, const std::string& step);
  trace::Exchange recorded(std::size_t index);

  /// Reads a key back, and returns that exchange's place.
  std::size_t audit(const std::string& key);
  /// Sends the request again without its token, with `payload` as the body of a PUT.
  std::size_t twin(const trace::Exchange& original, const trace::Content& payload);

  /// If the exchange is a batch or a queue that was served, sends a GetObject for each of its objects.
  void look_up(std::size_t index);

  /// The newest multipart upload of a key, and its acknowledged parts.
  struct Upload {
    std::string id;
    std::map<std::uint64_t, std::string> etags;
  };
  Upload upload(const std::string& key);
  trace::Request completion(const std::string& key);
  /// Aborts the uploads that are still open.
  void abort_uploads();

 private:
  void limit(io::HttpConnection& connection, io::Deadline deadline, bool extends);
  void note_upload(const trace::Request& request, const trace::Response& response);

  Lab& lab_;
  Recorder& recorder_;
  peers::Server* builtin_;
  std::function<void()> on_overdue_;
  std::atomic<std::uint64_t> largest_payload_ = 0;
  std::atomic<std::uint64_t> all_payloads_ = 0;
  std::atomic<bool> hung_ = false;
  std::mutex restarting_;
  std::mutex mutex_;
  std::map<std::string, Upload> uploads_;
  std::map<std::string, std::string> open_uploads_;      // Keys, by upload id.
  std::map<std::string, trace::Headers> customer_keys_;  // By object key: those that it was last written with.
  std::set<std::size_t> abandoned_;
};

}  // namespace objwire::run
