#include "server/parallel.hpp"

#include <future>

#include "http/listener.hpp"

namespace b {

void for_each_index(size_t count, size_t threads, const std::function<void(size_t)>& job) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) job(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;  // Destroying one waits for its thread.
  while (others.size() + 1 < std::min(count, threads))
    others.push_back(std::async(std::launch::async, http::for_this_client(work)));
  work();
  for (auto& other : others) other.get();
}

}  // namespace b
