// Servers that move the wrong bytes, or move them to the wrong place.
#include "mutants/server_tools.hpp"

namespace objwire::mutants {
namespace {

Content padded(Content bytes, std::uint64_t size) {
  bytes.append(Content(std::string(size - bytes.size(), '\0')));
  return bytes;
}

Content with_last_bit_flipped(const Content& bytes) {
  if (bytes.empty()) return bytes;
  Content result = bytes.slice(0, bytes.size() - 1);
  result.append(Content(std::string(1, static_cast<char>(bytes.slice(result.size()).str()[0] ^ 0x10))));
  return result;
}

// A PUT that has reached one replica of two, and is not yet acknowledged.
class LaggingReplica {
 public:
  void before_transfer(Exchange& x) {
    const auto objects = x.backend.store.list(x.s3.bucket);
    std::unique_lock lock(mutex_);
    if (x.s3.operation == wire::Operation::put_object && objects.contains(x.s3.key)) {
      puts_[x.s3.key] = {objects.at(x.s3.key).version};
    } else if (x.s3.is_get() && !puts_[x.s3.key].old_version.empty()) {
      Put& put = puts_[x.s3.key];
      io::wait_until(changed_, lock, io::after(longest_lag), [&] { return put.stored; });
      if (++put.reads == 2) x.s3.query.emplace("versionId", put.old_version);
      changed_.notify_all();
    }
  }

  void before_answering_put(const Exchange& x) {
    std::unique_lock lock(mutex_);
    Put& put = puts_[x.s3.key];
    put.stored = true;
    changed_.notify_all();
    io::wait_until(changed_, lock, io::after(longest_lag), [&] { return put.old_version.empty() || put.reads >= 2; });
    put.old_version.clear();
  }

 private:
  struct Put {
    std::string old_version;
    bool stored = false;
    unsigned reads = 0;
  };
  static constexpr io::Milliseconds longest_lag{4000};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Put> puts_;
};

constexpr Mutant server_placement_table[] = {
    {"ignores-range-offset", "PLC-1", "range.middle", "Writes the start of the object for any range.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         if (t.write) t.bytes = x.backend.store.find(x.s3).content.slice(0, t.bytes.size());
       };
     }},
    {"repeats-first-chunk", "PLC-1", "transfer.large", "Sends its first staging buffer again for every later one.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange&, Transfer& t) {
         for (peers::Piece& piece : t.pieces) {
           if (t.write) piece.offset %= peers::staging_size;
         }
       };
     }},
    {"flips-last-bit", "PLC-1", "transfer.get", "Gets one bit of a GET's last byte wrong.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange&, Transfer& t) {
         if (t.write) t.bytes = with_last_bit_flipped(t.bytes);
       };
     }},
    {"writes-one-byte-too-many", "PLC-2", "transfer.get", "Writes one byte past the payload.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         if (t.write) t = Transfer::writing(*x.token, padded(t.bytes, t.bytes.size() + 1));
       };
     }},
    {"reads-one-byte-too-many", "PLC-2", "transfer.put", "Reads one byte past a PUT's window, and drops it.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (!t.write)
           run_extra_transfer(x, Transfer::reading(*x.token, 1, static_cast<std::int64_t>(x.token->size())));
       };
     }},
    {"writes-before-window", "PLC-2", "registration.slices", "Writes one byte in front of the window.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (t.write) run_extra_transfer(x, Transfer::writing(*x.token, padded({}, 1), -1));
       };
     }},
    {"writes-at-object-offset", "PLC-2", "range.middle",
     "Puts a range at its offset in the object, not at the window's start.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         const auto range = wire::parse_range(x.request.headers.get("range").value_or(""));
         if (t.write && range)
           t = Transfer::writing(*x.token, t.bytes, static_cast<std::int64_t>(range->first.value_or(0)));
       };
     }},
    {"overruns-small-window", "PLC-2", "transfer.window-one-short",
     "Does not compare the object's size with the window's.",
     [](ServerPolicy& p) {
       p.on_request = [](Exchange& x) {
         if (x.s3.is_get() && x.parsed.token) x.parsed.token->segments.back().length = UINT32_MAX;
       };
     }},
    {"pads-to-block", "PLC-3", "transfer.roomy-window",
     "Pads the payload with zeros to a multiple of 4 KiB, within the window.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         const std::uint64_t size = std::min((t.bytes.size() + 4095) / 4096 * 4096, x.token->size());
         if (t.write) t = Transfer::writing(*x.token, padded(t.bytes, size));
       };
     }},
    {"fills-window-past-range", "PLC-3", "range.roomy-window",
     "Goes on past the end of a range until the window is full.",
     [](ServerPolicy& p) {
       p.on_plan = [](Exchange& x, Transfer& t) {
         const auto range = wire::parse_range(x.request.headers.get("range").value_or(""));
         if (!t.write || !range || !range->first) return;
         t = Transfer::writing(*x.token, x.backend.store.find(x.s3).content.slice(*range->first, x.token->size()));
       };
     }},
    {"reads-back-get", "PLC-4", "transfer.get", "Flushes a GET's writes by reading the window.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (t.write && !t.bytes.empty()) run_extra_transfer(x, Transfer::reading(*x.token, 1));
       };
     }},
    {"scrubs-put-source", "PLC-4", "transfer.put", "Zeroes the start of a PUT's window once it has read it.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (!t.write) clear_start(x);
       };
     }},
    {"sizes-put-by-content-length", "PLC-5", "transfer.put",
     "Reads the window, and stores as many bytes as Content-Length says.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         if (!t.write) t.bytes = t.bytes.slice(0, x.request.body.size());
       };
     }},
    {"stores-padding", "PLC-5", "transfer.put-sizes", "Stores a PUT rounded up to a multiple of 512 bytes.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange&, Transfer& t) {
         if (!t.write) t.bytes = padded(t.bytes, (t.bytes.size() + 511) / 512 * 512);
       };
     }},
    {"stores-wrong-bit", "PLC-5", "multipart.one-part", "Gets one bit of a PUT's last byte wrong.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange&, Transfer& t) {
         if (!t.write) t.bytes = with_last_bit_flipped(t.bytes);
       };
     }},
    {"truncates-to-window", "PLC-6", "transfer.window-one-short",
     "Sends what fits a small window, and reports success.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (r.status == 200) send_what_fits(x, r);
       };
     }},
    {"sends-stale-staging", "CON-1", "concurrency.two-objects",
     "Does not refill a staging buffer that held as many bytes for another key.",
     [](ServerPolicy& p) {
       const Shared<std::pair<std::string, Content>> staged;
       p.on_plan = [=](Exchange& x, Transfer& t) {
         if (!t.write) return;
         const auto [key, bytes] = staged.exchange({x.s3.key, t.bytes});
         if (key != x.s3.key && bytes.size() == t.bytes.size()) t.bytes = bytes;
       };
     }},
    {"shares-read-staging", "CON-1", "concurrency.64-puts",
     "Stores what the previous PUT left in the staging buffer, if it is long enough.",
     [](ServerPolicy& p) {
       const Shared<Content> staged;
       p.on_moved = [=](Exchange&, Transfer& t) {
         if (t.write) return;
         const Content old = staged.exchange(t.bytes);
         if (old.size() >= t.bytes.size()) t.bytes = old.slice(0, t.bytes.size());
       };
     }},
    {"mixes-versions", "CON-3", "concurrency.put-during-get", "Looks the object up again for the second half of a GET.",
     [](ServerPolicy& p) {
       p.on_moved = [](Exchange& x, Transfer& t) {
         const Content newest = t.write ? x.backend.store.find(x.s3).content : Content();
         if (newest.size() != t.bytes.size() || newest == t.bytes) return;
         run_extra_transfer(x, Transfer::writing(*x.token, newest.slice(newest.size() / 2),
                                                 static_cast<std::int64_t>(newest.size() / 2)));
       };
     }},
    {"takes-etag-afterwards", "CON-3", "concurrency.put-during-get", "Looks the ETag up after the transfer.",
     [](ServerPolicy& p) {
       p.on_response = [](Exchange& x, Response& r) {
         if (!served_get(x, r)) return;
         const auto objects = x.backend.store.list(x.s3.bucket);
         if (objects.contains(x.s3.key)) r.headers.set("ETag", objects.at(x.s3.key).etag);
       };
     }},
    {"reads-lagging-replica", "CON-4", "concurrency.linearizable-commit",
     "While a PUT is unacknowledged, gives one GET the new version and the next the old.",
     [](ServerPolicy& p) {
       const auto replica = std::make_shared<LaggingReplica>();
       p.on_request = [=](Exchange& x) {
         if (x.parsed.token) replica->before_transfer(x);
       };
       p.on_response = [=](Exchange& x, Response&) {
         if (x.s3.is_put()) replica->before_answering_put(x);
       };
     }},
};

}  // namespace

const Table server_placement = server_placement_table;

}  // namespace objwire::mutants
