// Servers that answer at the wrong time, or make the wrong thing of a failure.
#include "mutants/server_tools.hpp"

namespace objwire::mutants {
namespace {

// Keeps the last few initiators alive, so that their work can end.
class BusyChannels {
 public:
  void add(std::shared_ptr<peers::Channel> channel) {
    const std::lock_guard lock(mutex_);
    channels_[count_++ % channels_.size()] = std::move(channel);
  }

 private:
  std::mutex mutex_;
  std::array<std::shared_ptr<peers::Channel>, 128> channels_;
  std::size_t count_ = 0;
};

void leave_writes_running(ServerPolicy& p) {
  p.run_transfer = [busy = std::make_shared<BusyChannels>()](Exchange& x, Transfer& t) {
    if (!t.write || !t.dc_target) return peers::run_to_completion(x, t);
    run_without_last_wait(x, t);
    busy->add(t.channel);
  };
}

Response in_band(const Exchange& x) {
  Exchange again{.backend = x.backend, .request = x.request, .s3 = x.s3, .declined = true};
  try {
    return peers::get_object(again);
  } catch (const Refusal& refusal) {
    return refusal.response;
  }
}

constexpr Mutant server_failures_table[] = {
    {"answers-before-write-completes", "ORD-1", "invalidation.held-last-write",
     "Answers a GET as soon as its last WRITE is posted.", leave_writes_running},
    {"declines-during-write", "ORD-1", "invalidation.held-write",
     "Gives up on a WRITE, and declines with the payload in the HTTP body while the WRITE can still take effect.",
     [](ServerPolicy& p) {
       leave_writes_running(p);
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r)) r = in_band(x);
       };
     }},
    {"writes-after-answering", "ORD-2", "invalidation.quiet-after-get",
     "Posts one more WRITE when the HTTP connection next closes or carries a request.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (served_get(x, r))
           x.afterwards = [&x] { run_extra_transfer(x, Transfer::writing(*x.token, x.payload.slice(0, 4096))); };
       };
     }},
    {"retries-after-error-answer", "ORD-2", "invalidation.quiet-after-error",
     "Tries a failed GET again after it has answered with an error.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (t.write && has_failed(t))
           x.afterwards = [&x] { run_extra_transfer(x, Transfer::writing(*x.token, x.payload)); };
       };
     }},
    {"declines-after-lost-write", "ORD-4", "errors.write-fails",
     "Sends the payload in the HTTP body after a WRITE has run out of retries.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (t.write && has_failed(t)) throw Refusal{in_band(x)};
       };
     }},
    {"repeats-lost-write", "ORD-4", "invalidation.delayed-packet",
     "Repeats a WRITE that ran out of retries, and reports success.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (t.write && has_failed(t)) x.backend.mover.run(t);
       };
     }},
    {"hangs-after-failed-transfer", "ERR-1", "registration.revoked-get",
     "Never answers a request whose transfer failed.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange&, Transfer& t) {
         if (has_failed(t)) io::pause_for(std::chrono::hours(1));
       };
     }},
    {"crashes-on-malformed-token", "ERR-1", "token.truncated", "Exits when a token is malformed.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.parsed.kind == TokenKind::malformed) std::_Exit(70);
       };
     }},
    {"ignores-write-errors", "ERR-2", "errors.write-cut-short", "Reports success after a WRITE has failed.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange&, Transfer& t) {
         if (t.write) t.end = Transfer::End::done;
       };
     }},
    {"skips-last-byte", "ERR-2", "transfer.get", "Writes all but the last byte of a GET.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         if (t.write && !t.bytes.empty()) t = Transfer::writing(*x.token, t.bytes.slice(0, t.bytes.size() - 1));
       };
     }},
    {"claims-without-reading", "ERR-2", "errors.read-fails", "Sends a PUT's success reply with no READ.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange&, Transfer& t) {
         if (!t.write) t.pieces.clear();
       };
     }},
    {"commits-short-read", "ERR-4", "errors.read-cut-short",
     "Takes a READ that failed part of the way for a success, and stores what arrived.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange&, Transfer& t) {
         if (!t.write) t.end = Transfer::End::done;
       };
     }},
    {"deletes-before-reading", "ERR-4", "errors.read-fails", "Removes the old object before it reads the new one.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer&) {
         if (x.s3.operation == wire::Operation::put_object) x.backend.store.erase(x.s3);
       };
     }},
    {"spoils-upload-on-failed-part", "ERR-4", "multipart.failed-part",
     "Loses the earlier copy of a part that it cannot read, and then answers the completion with 500.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (x.s3.operation == wire::Operation::upload_part && has_failed(t)) commit(x, {});
       };
       p.on_response = [](Exchange& x, Response& r) {
         if (x.s3.operation == wire::Operation::complete_upload && r.status == 400)
           r = wire::error_response(500, "InternalError");
       };
     }},
    {"commits-before-verifying", "ERR-4", "checksum.crc32-wrong", "Stores a PUT, and then rejects its checksum.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (x.s3.is_put() && x.token && r.status == 400 && !x.payload.empty()) commit(x, x.payload);
       };
     }},
    {"shares-failed-initiator", "CON-2", "errors.serves-after-failure",
     "Lets one failed transfer flush the next one to end.",
     [](ServerPolicy& p) {
       const Shared<bool> broken;
       p.on_moved = [=](Exchange&, Transfer& t) {
         if (broken.exchange(has_failed(t))) t.end = Transfer::End::failed;
       };
     }},
    {"fails-when-full", "CON-5", "concurrency.exhausted", "Answers 500 while four other transfers run.",
     [](ServerPolicy& p) { limit_transfers(p, 4, 500, "InternalError"); }},
    {"fails-past-128-channels", "CON-5", "concurrency.more-than-channels", "Answers 500 while 128 other transfers run.",
     [](ServerPolicy& p) { limit_transfers(p, 128, 500, "InternalError"); }},
    {"crashes-past-256-transfers", "ERR-1", "errors.hundreds-of-failures", "Crashes at its 257th transfer.",
     [](ServerPolicy& p) {
       const auto started = std::make_shared<std::atomic<int>>();
       p.on_plan = [=](Exchange&, Transfer&) {
         if (++*started > 256) std::_Exit(70);
       };
     }},
    {"reopens-after-16mib", "CON-3", "concurrency.put-between-chunks",
     "Opens the object again when it has sent 16 MiB of it.",
     [](ServerPolicy& p) {
       p.run_transfer = [](Exchange& x, Transfer& t) {
         constexpr std::uint64_t buffer = 16 << 20;
         if (!t.write || t.bytes.size() <= buffer || x.request.headers.has("range"))
           return peers::run_to_completion(x, t);
         bool moved = run_extra_transfer(x, Transfer::writing(*x.token, t.bytes.slice(0, buffer)));
         const Content rest = x.backend.store.find(x.s3).content.slice(buffer, t.bytes.size() - buffer);
         moved = moved && run_extra_transfer(x, Transfer::writing(*x.token, rest, buffer));
         t.end = moved ? Transfer::End::done : Transfer::End::failed;
       };
     }},
    {"overlooks-second-operation", "ERR-2", "crossing.get",
     "Takes a transfer for done if the operation that failed was not its first.",
     [](ServerPolicy& p) {
       p.run_transfer = [](Exchange& x, Transfer& t) {
         if (!t.write || t.pieces.size() < 2) return peers::run_to_completion(x, t);
         Transfer rest = t;
         rest.pieces.erase(rest.pieces.begin());
         t.pieces.resize(1);
         peers::run_to_completion(x, t);
         if (!has_failed(t)) peers::run_to_completion(x, rest);
       };
     }},
    {"leaks-buffer-on-failure", "CON-2", "errors.hundreds-of-failures",
     "Loses one of its 128 buffers on each failed transfer, and answers 500 when it has none.",
     [](ServerPolicy& p) {
       const auto lost = std::make_shared<std::atomic<int>>();
       p.on_plan = [=](Exchange&, Transfer&) {
         if (*lost >= 128) refuse(500, "InternalError");
       };
       p.on_moved = [=](Exchange&, Transfer& t) { *lost += has_failed(t) ? 1 : 0; };
     }},
};

}  // namespace

const Table server_failures = server_failures_table;

}  // namespace objwire::mutants
