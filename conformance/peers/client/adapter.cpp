// The adapter protocol, with a thread for each call: spec/adapter.md.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "peers/client/client.hpp"
#include "peers/client/queue.hpp"
#include "peers/peers.hpp"
#include "wire/digest.hpp"

namespace objwire::peers {
namespace {

using adapter::AnswerT;
using adapter::CommandT;
using adapter::Outcome;

constexpr std::size_t longest_line = 1 << 20;

class LineReader {
 public:
  /// Nothing at the end of standard input.
  std::optional<std::string> next() {
    std::size_t end = 0;
    while ((end = pending_.find('\n')) == std::string::npos) {
      if (pending_.size() > longest_line) throw io::Error("a command is longer than 1 MiB");
      io::wait_for_fd(STDIN_FILENO, POLLIN, io::Deadline::max());
      char block[4096];
      const ssize_t count = read(STDIN_FILENO, block, sizeof block);
      if (count <= 0) return std::nullopt;
      pending_.append(block, count);
    }
    std::string line = pending_.substr(0, end);
    pending_.erase(0, end + 1);
    return line;
  }

 private:
  std::string pending_;
};

class Mapping {
 public:
  explicit Mapping(const adapter::HelloT& hello)
      : file_(open(hello.memory.c_str(), O_RDWR | O_CLOEXEC)), size_(hello.memory_size) {
    if (file_.get() >= 0) base_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (base_ == MAP_FAILED) io::fail("cannot map " + hello.memory);
  }
  Mapping(const Mapping&) = delete;
  ~Mapping() { munmap(base_, size_); }

  std::span<char> at(const adapter::BufferT& buffer) const {
    if (buffer.offset > size_ || buffer.length > size_ - buffer.offset)
      throw Failure{"the buffer is outside the memory"};
    return {static_cast<char*>(base_) + buffer.offset, buffer.length};
  }

  void remap(const adapter::BufferT& buffer) const {
    const std::span<char> pages = at(buffer);
    if (mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_.get(),
             static_cast<off_t>(buffer.offset)) == MAP_FAILED)
      io::fail("cannot map the memory again");
  }

 private:
  io::Fd file_;
  void* base_ = MAP_FAILED;
  std::uint64_t size_;
};

std::unique_ptr<adapter::DescriptionT> describe() {
  auto description = std::make_unique<adapter::DescriptionT>();
  description->version = wire::adapter_version;
  description->name = "objwire peer " OBJWIRE_VERSION;
  description->capabilities = {
      "byte_count", "path",         "status",       "range",           "part_number", "version_id",
      "headers",    "part_size",    "fallback",     "forbid_fallback", "deadline",    "cancel",
      "concurrent", "registration", "credentials",  "failover",        "region",      "https",
      "encryption", "retention",    "reports_etag", "reports_version", "remap"};
  for (const auto& kind : wire::checksum_kinds) description->checksums.emplace_back(kind.name);
  description->extensions = {std::begin(wire::known_features), std::end(wire::known_features)};
  description->timeout_ms = (Call::response_timeout + Call::max_concurrent_calls * Call::timeout_per_concurrent_call +
                             2 * Call::cleanup_timeout)
                                .count();
  return description;
}

std::vector<trace::ObjectName> names_of(const std::vector<std::unique_ptr<adapter::ObjectT>>& objects) {
  std::vector<trace::ObjectName> names;
  for (const auto& object : objects)
    names.push_back({object->bucket, object->key, object->version_id, object->if_match});
  return names;
}

std::vector<trace::Read> reads_of(const std::vector<std::unique_ptr<adapter::ReadT>>& list, std::span<char> buffer) {
  std::vector<trace::Read> reads;
  for (const auto& read : list) {
    reads.push_back({read->offset, read->at, read->length, read->object});
    if (!wire::has_destination(reads.back(), buffer.size())) throw Failure{"a read has no destination in the buffer"};
  }
  return reads;
}

class Adapter {
 public:
  Adapter(const wire::Credentials& credentials, const std::vector<std::shared_ptr<io::Device>>& devices,
          const ClientPolicy& policy)
      : credentials_(credentials), devices_(devices), policy_(policy) {}
  ~Adapter() {
    for (Running& running : running_) running.call.cancel();
  }

  void take(CommandT command) {
    try {
      policy_.on_command(command);
    } catch (const Failure& refusal) {
      return answer(command, [&](AnswerT&) { throw refusal; });
    }
    running_.remove_if([](const Running& running) { return running.finished.load(); });
    if (!command.get && !command.put && !command.read_batch && !command.open_queue && !command.read_queue)
      return answer(command, [&](AnswerT& result) { run_immediate(command, result); });
    Running& running = running_.emplace_back(std::move(command));
    running.thread = std::jthread([this, &running] {
      answer(running.command, [&](AnswerT& result) { run(running.command, running.call, result); });
      running.finished = true;
    });
  }

 private:
  struct Running {
    CommandT command;
    Call call;
    std::atomic<bool> finished = false;
    std::jthread thread;
  };

  struct OpenQueue {
    std::shared_ptr<Client> client;
    std::shared_ptr<ClientQueue> queue;
    std::string endpoint;
    std::span<char> buffer;
    io::Milliseconds deadline{};
  };

  void answer(const CommandT& command, const std::function<void(AnswerT&)>& work) {
    AnswerT result;
    result.id = command.id;
    result.outcome = Outcome::completed;
    try {
      work(result);
    } catch (const Failure& failure) {
      result.outcome = failure.outcome;
      result.status = static_cast<std::uint16_t>(failure.status);
      result.message = failure.message;
    } catch (const std::exception& error) {
      result.outcome = Outcome::failed;
      result.message = error.what();
    }
    policy_.on_answer(command, result);
    const std::lock_guard lock(output_);
    std::cout << wire::to_line(result) << std::endl;
  }

  std::shared_ptr<Client> client_for(const adapter::ClientT& settings) {
    const std::lock_guard lock(mutex_);
    auto& client = clients_[settings.endpoint];
    if (!client) client = policy_.make_client({settings, credentials_, devices_, policy_});
    return client;
  }

  std::span<char> memory_of(const adapter::BufferT& buffer) const {
    if (!mapping_) throw Failure{"the first command has to be hello"};
    return mapping_->at(buffer);
  }

  template <class Asked>
  std::shared_ptr<Client> start(const Asked& asked, Call& call) {
    call.bucket = asked.bucket;
    call.key = asked.key;
    call.buffer = memory_of(*asked.buffer);
    for (const auto& header : asked.headers) call.headers.add(header->name, header->value);
    auto client = client_for(*asked.client);
    // The map and this call hold two of its references, and each running call one.
    call.start(io::Milliseconds(asked.deadline_ms), policy_, std::max(client.use_count() - 2, 0L));
    return client;
  }

  OpenQueue queue_for(std::uint32_t id) {
    const std::lock_guard lock(mutex_);
    if (!queues_.contains(id)) throw Failure{"no command with that id opened a queue"};
    return queues_.at(id);
  }

  void run_reading(const CommandT& command, Call& call, AnswerT& result) {
    const auto begin = [&](const auto& asked) {
      call.buffer = memory_of(*asked.buffer);
      call.start(io::Milliseconds(asked.deadline_ms), policy_, Call::max_concurrent_calls / 2);
      return client_for(*asked.client);
    };
    std::vector<bool> delivered;
    if (const auto& batch = command.read_batch) {
      const auto client = begin(*batch);
      delivered = client->read_batch(call, names_of(batch->objects), reads_of(batch->reads, call.buffer));
    } else if (const auto& open = command.open_queue) {
      if (open->entries < 2 || open->entries > wire::most_slots) throw Failure{"entries is outside its limits"};
      const auto client = begin(*open);
      const auto queue = client->open_queue(call, names_of(open->objects), open->entries, open->lifetime_ms);
      const std::lock_guard lock(mutex_);
      queues_[command.id] = {client, queue, open->client->endpoint, call.buffer, io::Milliseconds(open->deadline_ms)};
    } else {
      const OpenQueue known = queue_for(command.read_queue->queue);
      call.start(known.deadline, policy_, Call::max_concurrent_calls / 2);
      delivered = known.queue->read(call, reads_of(command.read_queue->reads, known.buffer));
    }
    result.delivered.assign(delivered.begin(), delivered.end());
  }

  void run(const CommandT& command, Call& call, AnswerT& result) {
    if (!command.get && !command.put) return run_reading(command, call, result);
    if (const auto& get = command.get) {
      if (get->range) call.range = wire::Span{get->range->offset, get->range->length};
      if (get->part_number != 0) call.query["partNumber"] = std::to_string(get->part_number);
      if (!get->version_id.empty()) call.query["versionId"] = get->version_id;
      const auto client = start(*get, call);
      const std::uint64_t length = client->get(call);
      if (get->verify && !get->range && get->part_number == 0) client->verify(call, length);
      result.bytes = length;
    } else {
      call.is_get = false;
      call.checksum = command.put->checksum;
      start(*command.put, call)->put(call);
    }
    result.etag = call.etag;
    result.version_id = call.version;
    result.path = !call.used_rdma ? adapter::Path::http : call.used_http ? adapter::Path::mixed : adapter::Path::rdma;
  }

  void close(const std::string& endpoint) {
    std::unique_lock lock(mutex_);
    const auto entry = clients_.extract(endpoint);
    std::vector<OpenQueue> own;
    std::erase_if(queues_, [&](const auto& known) {
      if (known.second.endpoint == endpoint) own.push_back(known.second);
      return known.second.endpoint == endpoint;
    });
    lock.unlock();
    for (const OpenQueue& known : own) known.queue->close();
    if (entry && entry.mapped()) entry.mapped()->close();
  }

  void run_immediate(const CommandT& command, AnswerT& result) {
    if (command.hello) {
      if (!mapping_) mapping_.emplace(*command.hello);
      result.description = describe();
    } else if (const auto& added = command.register_buffer) {
      client_for(*added->client)->register_buffer(memory_of(*added->buffer));
    } else if (const auto& ended = command.deregister_buffer) {
      client_for(*ended->client)->deregister_buffer(memory_of(*ended->buffer));
    } else if (command.remap && mapping_) {
      mapping_->remap(*command.remap);
    } else if (command.cancel) {
      for (Running& running : running_) {
        if (running.command.id == command.cancel->call) running.call.cancel();
      }
    } else if (const auto& fresh = command.credentials) {
      credentials_.set({fresh->access_key, fresh->secret_key, fresh->session_token, credentials_.get().region});
    } else if (command.close_queue) {
      queue_for(command.close_queue->queue).queue->close();
    } else if (command.close) {
      close(command.close->client->endpoint);
    } else {
      result.outcome = Outcome::unsupported;
    }
  }

  CredentialProvider credentials_;
  const std::vector<std::shared_ptr<io::Device>>& devices_;
  const ClientPolicy& policy_;
  std::optional<Mapping> mapping_;
  std::mutex output_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Client>> clients_;
  std::map<std::uint32_t, OpenQueue> queues_;
  std::list<Running> running_;  // Last, so that its threads end first.
};

}  // namespace

void run_adapter(const wire::Credentials& credentials, const std::vector<std::shared_ptr<io::Device>>& devices,
                 const ClientPolicy& policy) {
  Adapter adapter(credentials, devices, policy);
  LineReader input;
  while (const auto line = input.next()) adapter.take(wire::parse_command(*line));
}

}  // namespace objwire::peers
