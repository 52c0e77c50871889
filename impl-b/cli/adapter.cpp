// The adapter protocol: spec/adapter.md.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <future>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/digest.hpp"
#include "cli/commands.hpp"
#include "cli/open_queues.hpp"

namespace b {
namespace {

using Json = nlohmann::json;

uint64_t number(const Json& table, const char* name) { return table.value(name, uint64_t{0}); }

std::vector<ObjectName> objects_of(const Json& body) {
  std::vector<ObjectName> objects;
  for (const Json& object : body.at("objects")) {
    objects.push_back({.bucket = object.at("bucket"),
                       .key = object.at("key"),
                       .version_id = object.value("version_id", ""),
                       .if_match = object.value("if_match", "")});
  }
  return objects;
}

std::vector<Read> reads_of(const Json& body) {
  std::vector<Read> reads;
  for (const Json& read : body.at("reads")) {
    reads.emplace_back(number(read, "offset"), number(read, "at"), read.value("length", uint32_t{0}),
                       read.value("object", uint32_t{0}));
  }
  return reads;
}

Json delivered(const std::vector<ReadStatus>& statuses) {
  Json flags = Json::array();
  for (const ReadStatus status : statuses) flags.push_back(status == ReadStatus::ok);
  return {{"delivered", flags}};
}

/// The answer to a completed `get` or `put`. It leaves out an ETag or a version that the server did not give.
Json transferred(const Tally& tally, const std::string& etag, const std::string& version_id) {
  Json answer = {{"path", tally.path()}};
  if (!etag.empty()) answer["etag"] = etag;
  if (!version_id.empty()) answer["version_id"] = version_id;
  return answer;
}

/// Whether the command waits for a server.
bool is_call(const Json& command) {
  constexpr std::array names = {"get", "put", "read_batch", "open_queue", "read_queue", "close_queue"};
  return std::ranges::any_of(names, [&](const char* name) { return command.contains(name); });
}

/// The answer to a command whose work is `action`.
Json answer_of(const std::function<Json()>& action) {
  try {
    Json answer = action();
    answer.emplace("outcome", "completed");
    return answer;
  } catch (const Failure& failure) {
    using enum Failure::Kind;
    const auto kind = failure.kind;
    const char* outcome = kind == cancelled   ? "cancelled"
                          : kind == timed_out ? "timed_out"
                          : kind == declined  ? "declined"
                                              : "failed";
    return {{"outcome", outcome}, {"status", failure.status}, {"message", failure.what()}};
  } catch (const std::exception& error) {
    return {{"outcome", "failed"}, {"message", error.what()}};
  }
}

/// One thread reads the commands, and each call runs on a thread of its own.
class Adapter {
 public:
  explicit Adapter(const Arguments& arguments)
      : timeout_(arguments.timeout()),
        max_attempts_(arguments.max_attempts.value_or(default_attempts)),
        ca_file_(arguments.ca_file),
        paths_(open_paths(arguments.rdma)),
        credentials_(load_credentials(arguments.profile)) {
    if (paths_.empty()) fmt::print(stderr, "objwire-b: there is no RDMA device, so payloads go over HTTP\n");
  }
  ~Adapter() {
    for (auto& entry : calls_) entry.second.cancelled = true;
  }

  void handle(const Json& command) {
    const uint64_t id = number(command, "id");
    std::erase_if(calls_, [](const auto& entry) {
      return entry.second.end.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (!is_call(command)) return send(id, answer_of([&] { return manage(command); }));
    if (calls_.contains(id)) calls_.at(id).end.wait();
    Running& call = calls_[id];
    call.cancelled = false;
    call.end = std::async(std::launch::async, [this, id, command, &call] {
      send(id, answer_of([&] { return perform(command, call.cancelled); }));
    });
  }

 private:
  /// Fewer than elsewhere, since many of the suite's servers fail for ever.
  static constexpr int default_attempts = 3;

  struct Running {
    std::atomic<bool> cancelled = false;
    std::future<void> end;
  };

  void send(uint64_t id, Json answer) {
    answer["id"] = id;
    const std::lock_guard lock(output_mutex_);
    std::cout << answer.dump(-1, ' ', false, Json::error_handler_t::replace) << std::endl;
  }

  Json manage(const Json& command) {
    if (command.contains("hello")) return hello(command["hello"]);
    if (const auto body = command.find("register_buffer"); body != command.end()) {
      client_for(*body)->register_buffer(buffer_of(*body));
    } else if (const auto ended = command.find("deregister_buffer"); ended != command.end()) {
      client_for(*ended)->deregister_buffer(buffer_of(*ended));
    } else if (command.contains("remap")) {
      remap(span_of(command["remap"]));
    } else if (command.contains("cancel")) {
      if (const auto call = calls_.find(number(command["cancel"], "call")); call != calls_.end())
        call->second.cancelled = true;
    } else if (const auto keys = command.find("credentials"); keys != command.end()) {
      const std::lock_guard lock(credentials_mutex_);
      credentials_ = {keys->at("access_key"), keys->at("secret_key"), keys->value("session_token", ""),
                      credentials_.region};
    } else if (command.contains("close")) {
      const std::string endpoint = command["close"].at("client").at("endpoint");
      queues_.close_all(endpoint);
      const std::lock_guard lock(clients_mutex_);
      clients_.erase(endpoint);
    } else {
      return {{"outcome", "unsupported"}};
    }
    return Json::object();
  }

  /// Maps a part of the memory file at `address`, or anywhere if that is null.
  std::span<char> map_memory(char* address, uint64_t size, off_t offset) const {
    const int file = open(memory_path_.c_str(), O_RDWR | O_CLOEXEC);
    const int flags = MAP_SHARED | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void* start = mmap(address, size, PROT_READ | PROT_WRITE, flags, file, offset);
    close(file);
    if (start == MAP_FAILED) throw Failure("cannot map " + memory_path_);
    return {static_cast<char*>(start), size};
  }

  void remap(std::span<char> pages) const {
    const off_t offset = pages.data() - memory_.data(), page = sysconf(_SC_PAGESIZE);
    if (pages.empty() || offset % page != 0 || pages.size() % page != 0)
      throw Failure("remap takes one or more whole pages");
    map_memory(pages.data(), pages.size(), offset);
  }

  Json hello(const Json& body) {
    if (!memory_.empty()) throw Failure("hello has come before");
    memory_path_ = body.at("memory");
    memory_ = map_memory(nullptr, number(body, "memory_size"), 0);

    Json capabilities = {
        "byte_count", "path",     "status",          "range",     "part_number",  "version_id",      "headers",
        "part_size",  "fallback", "forbid_fallback", "deadline",  "cancel",       "concurrent",      "credentials",
        "region",     "https",    "encryption",      "retention", "reports_etag", "reports_version", "remap"};
    if (!paths_.empty()) capabilities.push_back("registration");
    if (paths_.size() > 1) capabilities.push_back("failover");
    // After its time-out a call may still fence a window, close a queue or abort an upload: two at most, of a second
    // each.
    const auto longest = timeout_ + std::chrono::seconds(2);
    return {{"description",
             {{"version", 1},
              {"name", agent_name},
              {"capabilities", capabilities},
              {"checksums", checksum_names},
              {"extensions", ClientOptions().extensions},
              {"timeout_ms", longest.count()}}}};
  }

  Clock::duration timeout_of(const Json& body) const {
    const std::chrono::milliseconds limit(body.value("deadline_ms", uint32_t{0}));
    return limit.count() > 0 ? limit : timeout_;
  }

  Json perform(const Json& command, const std::atomic<bool>& cancelled) {
    if (const auto body = command.find("read_batch"); body != command.end()) {
      const BatchCall call{
          objects_of(*body), reads_of(*body), buffer_of(*body), {Clock::now() + timeout_of(*body), &cancelled}};
      return delivered(client_for(*body)->read_batch(call).statuses);
    }
    if (const auto body = command.find("read_queue"); body != command.end()) {
      const auto open = queues_.find(number(*body, "queue"));
      if (!open) throw Failure("there is no open queue with that id");
      return delivered(open->queue->read(reads_of(*body), {Clock::now() + open->timeout, &cancelled}));
    }
    if (command.contains("open_queue")) {
      queues_.add(number(command, "id"), open_queue(command["open_queue"], cancelled));
    } else if (command.contains("close_queue")) {
      queues_.close(number(command["close_queue"], "queue"));
    } else {
      return transfer(command, cancelled);
    }
    return Json::object();
  }

  OpenQueue open_queue(const Json& body, const std::atomic<bool>& cancelled) {
    QueueCall call{.objects = objects_of(body),
                   .buffer = buffer_of(body),
                   .deadline = {Clock::now() + timeout_of(body), &cancelled}};
    if (const auto slots = body.value("entries", uint32_t{0})) call.slots = slots;
    if (const auto lifetime = body.value("lifetime_ms", uint32_t{0})) call.lifetime_ms = lifetime;
    const std::string endpoint = body.at("client").at("endpoint");
    const auto client = client_for(body);
    return {endpoint, client, client->open_queue(call), timeout_of(body)};
  }

  Json transfer(const Json& command, const std::atomic<bool>& cancelled) {
    const Json& body = command.contains("get") ? command["get"] : command["put"];
    Call call{body.at("bucket"), body.at("key"), {}, {Clock::now() + timeout_of(body), &cancelled}};
    for (const Json& header : body.value("headers", Json::array())) {
      call.headers.add(header.at("name").get<std::string>(), header.at("value").get<std::string>());
    }
    const auto client = client_for(body);
    const auto buffer = buffer_of(body);
    if (command.contains("put")) {
      const auto reader = [&](uint64_t offset, uint64_t length) { return buffer.subspan(offset, length); };
      const Stored stored = client->put(call, buffer.size(), reader, body.value("checksum", default_checksum));
      return transferred(stored, stored.etag, stored.version_id);
    }
    Selection selection{.part_number = body.value("part_number", uint32_t{0}), .verify = body.value("verify", false)};
    if (body.contains("range")) selection.range = {number(body["range"], "offset"), number(body["range"], "length")};
    if (body.contains("version_id")) selection.version_id = body["version_id"].get<std::string>();
    const Fetched fetched = client->get(call, selection, buffer);
    Json answer = transferred(fetched.tally, fetched.etag, fetched.version_id);
    answer["bytes"] = fetched.tally.bytes();
    return answer;
  }

  std::span<char> buffer_of(const Json& body) const { return span_of(body.at("buffer")); }

  std::span<char> span_of(const Json& buffer) const {
    const uint64_t offset = number(buffer, "offset"), length = number(buffer, "length");
    if (offset > memory_.size() || length > memory_.size() - offset)
      throw Failure("the buffer is outside the memory file");
    return memory_.subspan(offset, length);
  }

  std::shared_ptr<Client> client_for(const Json& body) {
    const Json& settings = body.at("client");
    ClientOptions options{.endpoint = settings.at("endpoint"),
                          .ca_file = settings.value("ca_file", ca_file_),
                          .fallback = !settings.value("forbid_fallback", false),
                          .extensions = settings.value("extensions", std::set<std::string>()),
                          .allow_dc = settings.value("transport", "dc") == "dc",
                          .allow_rc = settings.value("transport", "rc") == "rc",
                          .patience = timeout_,
                          .max_attempts = max_attempts_};
    if (!settings.value("part_size", Json()).is_null()) options.part_size = number(settings, "part_size");
    options.credentials = [this, region = settings.value("region", "")] {
      const std::lock_guard lock(credentials_mutex_);
      Credentials credentials = credentials_;
      if (!region.empty()) credentials.region = region;
      return credentials;
    };
    const std::lock_guard lock(clients_mutex_);
    auto& client = clients_[options.endpoint];
    if (!client) client = std::make_shared<Client>(options, paths_);
    return client;
  }

  std::chrono::milliseconds timeout_;
  int max_attempts_;
  std::string ca_file_;
  Paths paths_;
  std::string memory_path_;
  std::span<char> memory_;
  std::mutex output_mutex_;
  std::mutex credentials_mutex_;
  Credentials credentials_;
  std::mutex clients_mutex_;
  std::map<std::string, std::shared_ptr<Client>> clients_;
  OpenQueues queues_;
  std::map<uint64_t, Running> calls_;  // Last, so that the calls end before what they use does.
};

}  // namespace

void run_adapter(const Arguments& arguments) {
  Adapter adapter(arguments);
  std::cin.tie(nullptr);
  std::string line((1 << 20) + 2, '\0');
  while (std::cin.getline(line.data(), static_cast<std::streamsize>(line.size()))) {
    const Json command = Json::parse(line.c_str(), nullptr, false);
    if (!command.is_object()) throw Failure("a command is not a JSON object");
    adapter.handle(command);
  }
  if (!std::cin.eof()) throw Failure("a command is longer than 1 MiB");
}

}  // namespace b
