// The adapter protocol (spec/adapter.md), for a client whose tokens come from libcuobjclient.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>

#include "client.hpp"
#include "library.hpp"

namespace sample {
namespace {

using nlohmann::json;

constexpr std::uint64_t zero = 0;

class Adapter {
 public:
  explicit Adapter(bool remap) : remap_(remap) {}

  json answer(const json& command) {
    try {
      if (command.contains("hello")) return hello(command["hello"]);
      if (command.contains("get")) return get(command["get"]);
      if (command.contains("put")) return put(command["put"]);
      return {{"outcome", "unsupported"}};
    } catch (const S3Error& error) {
      return {{"outcome", "failed"}, {"status", error.status}, {"message", error.what()}};
    } catch (const Declined& error) {
      return {{"outcome", "declined"}, {"message", error.what()}};
    } catch (const std::exception& error) {
      return {{"outcome", "failed"}, {"message", error.what()}};
    }
  }

 private:
  json hello(const json& message) {
    const std::string path = message.at("memory");
    const std::size_t size = message.at("memory_size");
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (start == MAP_FAILED) throw std::runtime_error("cannot map " + path);
    memory_ = {static_cast<std::byte*>(start), size};
    start_library(remap_);
    return {{"outcome", "completed"},
            {"description",
             {{"version", 1},
              {"name", "libcuobjclient, with objwire's sample S3 code"},
              {"capabilities", {"byte_count", "status", "range", "part_size"}},
              {"timeout_ms", 3 * request_timeout.count()}}}};
  }

  json get(const json& call) {
    std::optional<Range> range;
    if (call.contains("range")) range = {call["range"].value("offset", zero), call["range"].value("length", zero)};
    return {{"outcome", "completed"}, {"bytes", client(call).get(url(call), buffer(call), range)}};
  }

  json put(const json& call) {
    client(call).put(url(call), buffer(call));
    return {{"outcome", "completed"}};
  }

  Client& client(const json& call) {
    const json& settings = call.at("client");
    return clients_.try_emplace(settings.at("endpoint"), settings.value("part_size", UINT64_MAX)).first->second;
  }

  static std::string url(const json& call) {
    const std::string endpoint = call.at("client").at("endpoint");
    return endpoint + "/" + encode(call.at("bucket").get<std::string>()) + "/" +
           encode(call.at("key").get<std::string>(), "/");
  }

  std::span<std::byte> buffer(const json& call) const {
    const std::uint64_t offset = call.at("buffer").value("offset", zero);
    const std::uint64_t length = call.at("buffer").value("length", zero);
    if (offset > memory_.size() || length > memory_.size() - offset) {
      throw std::runtime_error("the buffer is not inside the memory file");
    }
    return memory_.subspan(offset, length);
  }

  bool remap_;
  std::span<std::byte> memory_;
  std::map<std::string, Client> clients_;
};

}  // namespace
}  // namespace sample

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && std::string_view(argv[1]) != "--no-remap")) {
    std::cerr << "usage: cuobject-adapter [--no-remap]\n";
    return 2;
  }
  // Whatever the library prints must not be taken for an answer.
  std::FILE* const answers = fdopen(dup(STDOUT_FILENO), "w");
  if (answers == nullptr || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) return 2;

  sample::Adapter adapter(argc == 1);
  for (std::string line; std::getline(std::cin, line);) {
    const auto command = nlohmann::json::parse(line, nullptr, false);
    if (!command.is_object()) {
      std::cerr << "cuobject-adapter: expected a JSON object on each line\n";
      return 2;
    }
    nlohmann::json answer = adapter.answer(command);
    answer["id"] = command.value("id", nlohmann::json(0));
    std::fprintf(answers, "%s\n", answer.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace).c_str());
    std::fflush(answers);
  }
}
