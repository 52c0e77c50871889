// The adapter through which the conformance suite drives the client (spec/adapter.md).
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <iostream>
#include <mutex>

#include "base/descriptor.hpp"
#include "base/digest.hpp"
#include "cli/adapter_queues.hpp"
#include "cli/device_spans.hpp"
#include "profile/profile.hpp"

namespace objwire::cli {
namespace {

using Kind = Command::Kind;

// Hello, Connect, the request and a fallback can each meet silence.
constexpr int kTimeoutsPerCall = 4;

class Adapter {
 public:
  Adapter(ClientConfig base, const Profile& profile) : base_(std::move(base)), credentials_(profile.credentials) {
    base_.region = profile.region;
    base_.credentials = [this]() -> Result<Credentials> {
      const std::lock_guard lock(mutex_);
      return credentials_;
    };
  }

  void handle(const Command& command) {
    const auto line = answer_now(command);
    send(line ? *line : answer_line(command.id, line.error()));
  }

 private:
  // Empty if the answer is to follow.
  Result<std::string> answer_now(const Command& command) {
    switch (command.kind) {
      case Kind::unknown: return unsupported_line(command.id);
      case Kind::hello:
        TRY(map_memory(command));
        return description_line(command.id, base_.timeout * kTimeoutsPerCall,
                                command.device_memory ? DeviceSpans::open() : std::string());
      case Kind::remap: TRY(remap(command.buffer)); break;
      case Kind::device: TRY(act_on_device(command)); break;
      case Kind::get:
      case Kind::put:
      case Kind::read_batch: TRY(start(command)); return "";
      case Kind::open_queue: TRY(open_queue(command)); return "";
      case Kind::read_queue: TRY(queues_.read(command)); return "";
      case Kind::close_queue: TRY(queues_.close(command)); return "";
      case Kind::register_buffer:
      case Kind::deregister_buffer: TRY(change_registration(command)); break;
      case Kind::cancel: cancel(command.call); break;
      case Kind::credentials: set_credentials(command.credentials); break;
      case Kind::close:
        queues_.close_all(command.endpoint);
        clients_.erase(command.endpoint);
        break;
    }
    return answer_line(command.id, Report{});
  }

  void send(const std::string& line) {
    const std::lock_guard lock(output_mutex_);
    std::ignore = write_all(STDOUT_FILENO, bytes_of(line));
  }

  Result<void> map_memory(const Command& command) {
    if (!memory_.empty()) return fail(ErrorKind::invalid_argument, "hello came twice");
    file_ = Descriptor(open(command.memory.c_str(), O_RDWR | O_CLOEXEC));
    if (!file_) return file_error("cannot open " + command.memory);
    void* start =
        mmap(nullptr, command.memory_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
    if (start == MAP_FAILED) return file_error("cannot map " + command.memory);
    memory_ = {static_cast<std::byte*>(start), command.memory_size};
    return {};
  }

  Result<void> remap(Range span) const {
    if (!fits(span.offset, span.length, memory_.size())) {
      return fail(ErrorKind::invalid_argument, "the span lies outside the memory file");
    }
    if (mmap(memory_.data() + span.offset, span.length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE | MAP_FIXED,
             file_.get(), static_cast<off_t>(span.offset)) == MAP_FAILED) {
      return file_error("cannot map the span again");
    }
    return {};
  }

  Result<Buffer> buffer_for(const Command& command) const {
    if (!fits(command.buffer.offset, command.buffer.length, memory_.size())) {
      return fail(ErrorKind::invalid_argument, "the buffer lies outside the memory file");
    }
    return device_.find(command.buffer).value_or(Buffer{memory_.data() + command.buffer.offset, command.buffer.length});
  }

  Result<void> act_on_device(const Command& command) {
    if (command.action == "allocate") return device_.allocate(command.buffer);
    if (command.action == "release") return device_.release(command.buffer);
    if (command.action != "copy_in" && command.action != "copy_out") {
      return fail(ErrorKind::invalid_argument, "that action is not known");
    }
    return device_.copy(memory_, command.buffer, command.action == "copy_in");
  }

  Result<Client*> client_for(const Command& command) {
    if (!clients_.contains(command.endpoint)) {
      ClientConfig config = base_;
      config.endpoint = command.endpoint;
      if (!command.region.empty()) config.region = command.region;
      if (!command.ca_file.empty()) config.ca_file = command.ca_file;
      config.fallback = !command.forbid_fallback;
      config.part_size = command.part_size.value_or(config.part_size);
      config.extensions = extensions_from(command.extensions);
      if (command.transport == "dc") config.extensions.rc = false;
      if (command.transport == "rc") config.rdma.dc = false;
      Client client = TRY(Client::create(std::move(config)));
      clients_.emplace(command.endpoint, std::move(client));
    }
    return &clients_.at(command.endpoint);
  }

  Result<void> start(const Command& command) {
    Client& client = *TRY(client_for(command));
    const Buffer buffer = TRY(buffer_for(command));
    PutRequest put{command.request.name, command.request.headers};
    if (!command.checksum.empty()) {
      const auto kind = checksum_named(command.checksum);
      if (!kind) return fail(ErrorKind::invalid_argument, "that checksum is not known");
      put.checksum = *kind;
    }
    CallOptions options;
    if (command.deadline_ms != 0) options.deadline = std::chrono::milliseconds(command.deadline_ms);
    const auto completion = [this, id = command.id](const Result<Report>& result) {
      forget(id);
      send(answer_line(id, result));
    };
    const std::lock_guard lock(mutex_);
    const Call call =
        TRY(command.kind == Kind::get   ? client.start_get(command.request, buffer, options, completion)
            : command.kind == Kind::put ? client.start_put(put, buffer, options, completion)
                                        : client.start_read_batch(command.batch, buffer, options, completion));
    calls_.emplace(command.id, call);
    return {};
  }

  Result<void> open_queue(const Command& command) {
    Client& client = *TRY(client_for(command));
    const Buffer buffer = TRY(buffer_for(command));
    return queues_.open(client, command, buffer);
  }

  Result<void> change_registration(const Command& command) {
    Client& client = *TRY(client_for(command));
    const Buffer buffer = TRY(buffer_for(command));
    return command.kind == Kind::register_buffer ? client.register_buffer(buffer) : client.deregister_buffer(buffer);
  }

  void forget(std::uint32_t id) {
    const std::lock_guard lock(mutex_);
    calls_.erase(id);
  }

  void cancel(std::uint32_t id) {
    const std::lock_guard lock(mutex_);
    if (const auto call = calls_.find(id); call != calls_.end()) call->second.cancel();
  }

  void set_credentials(const Credentials& credentials) {
    const std::lock_guard lock(mutex_);
    credentials_ = credentials;
  }

  ClientConfig base_;
  Descriptor file_;
  MutableBytes memory_;  // Mapped until the process ends.
  DeviceSpans device_;
  std::mutex output_mutex_;
  std::mutex mutex_;
  Credentials credentials_;
  std::map<std::uint32_t, Call> calls_;
  std::map<std::string, Client> clients_;  // Their calls use all of the above.
  AdapterQueues queues_{[this](const std::string& line) { send(line); }};
};

}  // namespace

Result<void> adapter(ClientConfig base) {
  const Profile profile = TRY(load_profile());
  TRY(profile.keys());
  Adapter running(std::move(base), profile);
  std::ios::sync_with_stdio(false);  // Or each character is a call into the C library.
  std::string line(kMiB + 1, '\0');
  while (std::cin.getline(line.data(), static_cast<std::streamsize>(line.size()))) {
    running.handle(TRY(parse_command(line.c_str())));
  }
  if (!std::cin.eof()) return fail(ErrorKind::invalid_argument, "a command is longer than 1 MiB");
  return {};
}

}  // namespace objwire::cli
