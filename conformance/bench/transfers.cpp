// One row of transfers. It runs in rounds, in which every request has a buffer of its own. The clocks run only while
// requests do: buffers are filled before a round, and checked after it.
#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <latch>

#include "bench/line.hpp"
#include "bench/measures.hpp"
#include "bench/samples.hpp"

namespace objwire::bench {
namespace {

constexpr std::uint64_t round_bytes = 256 << 20;
constexpr std::uint64_t round_requests = 1024;
constexpr std::uint64_t page = 4096;
constexpr char poison = '\xff';
// A server that seems to use less than this for a request does its work elsewhere, as in a container.
constexpr double least_cpu_per_request = 1e-6;

class Row {
 public:
  Row(Site& site, TransferRow& row)
      : site_(site),
        row_(row),
        line_(site),
        stride_((row.size + page - 1) / page * page),
        slots_(std::max<std::uint64_t>(std::min(round_bytes / stride_, round_requests) / row.concurrency, 1) *
               row.concurrency),
        client_(make_client(site, {row.path, row.concurrency, slots_ * stride_})) {}

  void measure() {
    if (row_.path == Path::rdma) row_.fabric = fabric_with(site_, client_->transport());
    std::ranges::fill(client_->memory(), poison);
    if (row_.path == Path::rdma && site_.settings.standing) client_->register_buffer(client_->memory());
    store_objects();
    warm_up();

    client_cpu_ = client_->cpu();
    const auto server = site_.lab.server_group();
    server_cpu_ = server ? CpuMeter::of_group(*server) : CpuMeter();
    latencies_.clear();
    row_.seconds = 0;
    nic_bytes_ = 0;
    while (row_.seconds < site_.settings.seconds || latencies_.size() < least_samples)
      round(site_.settings.seconds - row_.seconds);
    summarise();
    for (const std::string& key : objects_) line_.remove(key);
  }

 private:
  struct Slot {
    Call call;
    std::string_view payload;
    std::optional<double> seconds;  // Nothing if the round ended before its turn.
    std::optional<Path> path;
  };

  bool is_put() const { return row_.operation == Operation::put; }

  // Whole GETs take turns among as many objects as there are streams. Ranges all come from one.
  void store_objects() {
    const unsigned count = row_.operation == Operation::get ? row_.concurrency : 1;
    for (unsigned index = 0; index < count; ++index) {
      objects_.push_back(site_.new_key());
      line_.store(objects_.back(),
                  site_.payload(index * page, row_.size + (row_.operation == Operation::range ? Site::spread : 0)));
    }
  }

  // A client may not trust a server with a PUT until it has seen it serve a GET.
  bool gets_by_rdma() {
    try {
      return client_->perform(0, {Operation::get, objects_.front(), client_->memory().first(row_.size)}) != Path::http;
    } catch (const NotMeasured& stop) {
      return stop.outcome != Outcome::declined;
    }
  }

  // It is checked like any round, so that connections are open and pages are mapped before the first that counts.
  void warm_up() {
    const bool knows_tokens = !is_put() || row_.path == Path::http || gets_by_rdma();
    try {
      round(site_.settings.seconds);
    } catch (const WrongBytes&) {
      throw;
    } catch (const io::Error& error) {
      if (knows_tokens) throw;
      // To a server that ignores tokens, the checksum is that of a missing body.
      throw NotMeasured(Outcome::declined, fmt::format("the server takes no tokens: {}", error.what()));
    }
  }

  Slot prepare(std::uint64_t index) {
    Call call{row_.operation, "", client_->memory().subspan(index * stride_, row_.size)};
    const std::uint64_t scattered = trace::mix(++prepared_, "offset") % Site::spread;
    std::uint64_t offset = 0;
    if (is_put()) {
      call.key = site_.new_key();
      offset = scattered;
    } else {
      call.key = objects_[index % objects_.size()];
      offset =
          row_.operation == Operation::get ? index % objects_.size() * page : (call.offset = scattered / page * page);
    }
    const std::string_view payload = site_.payload(offset, row_.size);
    if (is_put()) {
      std::ranges::copy(payload, call.buffer.begin());
    } else {
      std::ranges::fill(call.buffer, poison);
    }
    return {std::move(call), payload};
  }

  // Each stream takes the next slot, until there is none or `seconds` have passed. Each takes at least one.
  void run(std::vector<Slot>& slots, double seconds) {
    std::atomic<std::size_t> next = row_.concurrency;
    std::latch go(1);
    io::Clock::time_point start;
    const auto stream = [&](unsigned number) {
      go.wait();
      for (std::size_t index = number; index < slots.size(); index = next++) {
        const auto began = io::Clock::now();
        slots[index].path = client_->perform(number, slots[index].call);
        slots[index].seconds = seconds_since(began);
        if (seconds_since(start) >= seconds) break;
      }
    };
    std::vector<std::future<void>> streams;
    try {
      for (unsigned number = 0; number < row_.concurrency; ++number)
        streams.push_back(std::async(std::launch::async, stream, number));
    } catch (const std::system_error&) {
      go.count_down();
      throw;
    }
    client_cpu_.start();
    server_cpu_.start();
    start = io::Clock::now();
    go.count_down();
    for (const auto& running : streams) running.wait();
    row_.seconds += seconds_since(start);
    client_cpu_.stop();
    server_cpu_.stop();
    for (auto& ended : streams) ended.get();
  }

  void round(double seconds) {
    std::vector<Slot> slots;
    for (std::uint64_t index = 0; index < slots_; ++index) slots.push_back(prepare(index));
    const std::uint64_t before = site_.nic_bytes().value_or(0);
    run(slots, seconds);
    const std::uint64_t moved = site_.nic_bytes().value_or(0) - before;
    std::erase_if(slots, [](const Slot& slot) { return !slot.seconds; });
    check_path(slots, moved);
    for (const Slot& slot : slots) {
      check_bytes(slot);
      latencies_.push_back(*slot.seconds);
    }
    nic_bytes_ += moved;
  }

  // The client's word, and on the emulated NIC its counters, must both agree with the row's label.
  void check_path(const std::vector<Slot>& slots, std::uint64_t moved) const {
    const bool rdma = row_.path == Path::rdma;
    const std::uint64_t bytes = slots.size() * row_.size;
    for (const Slot& slot : slots) {
      if (!slot.path && !site_.emulator && !site_.lab.devices.empty())
        throw NotMeasured(Outcome::skipped, "the adapter does not say which path carried the bytes");
      const Path seen = slot.path.value_or(moved >= (rdma ? bytes : 1) ? Path::rdma : Path::http);
      if (seen == row_.path) continue;
      throw rdma ? NotMeasured(Outcome::declined, "the client used HTTP")
                 : NotMeasured(Outcome::skipped, "the client cannot be told to use HTTP");
    }
    if (rdma && site_.emulator && moved < bytes)
      throw io::Error(fmt::format("{} bytes were said to go by RDMA, but the NIC moved {}", bytes, moved));
  }

  void check_bytes(const Slot& slot) {
    if (!is_put()) return verify("a GET", slot.call.buffer, slot.payload);
    std::ranges::fill(slot.call.buffer, poison);
    line_.carry({Operation::get, slot.call.key, slot.call.buffer});
    verify("the object that a PUT stored", slot.call.buffer, slot.payload);
    line_.remove(slot.call.key);
  }

  void summarise() {
    row_.requests = latencies_.size();
    row_.p50 = percentile(latencies_, 500);
    row_.p99 = percentile(latencies_, 990);
    row_.p999 = percentile(latencies_, 999);
    const auto per_gb = [&](std::optional<double> seconds) -> std::optional<double> {
      if (seconds.value_or(0) < least_cpu_per_request * static_cast<double>(row_.requests)) return std::nullopt;
      return *seconds / (static_cast<double>(row_.bytes()) / 1e9);
    };
    row_.client_cpu = per_gb(client_cpu_.seconds());
    row_.server_cpu = per_gb(server_cpu_.seconds());
    if (site_.emulator) row_.nic_bytes = nic_bytes_;
  }

  Site& site_;
  TransferRow& row_;
  Line line_;  // This carries the requests that are not timed.
  const std::uint64_t stride_;
  const std::uint64_t slots_;
  const std::unique_ptr<Client> client_;
  std::vector<std::string> objects_;
  std::uint64_t prepared_ = 0;

  CpuMeter client_cpu_;
  CpuMeter server_cpu_;
  std::vector<double> latencies_;
  std::uint64_t nic_bytes_ = 0;
};

}  // namespace

TransferRow measure_transfers(Site& site, TransferRow row) {
  row.fabric = row.path == Path::rdma ? site.fabric_name() : "tcp";
  attempt(row, [&] {
    if (row.path == Path::http) row.fabric = site.tcp_name();
    Row(site, row).measure();
  });
  return row;
}

}  // namespace objwire::bench
