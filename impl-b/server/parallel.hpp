// Runs the jobs of one request side by side.
#pragma once

#include <functional>

namespace b {

/// Calls `job` with each index below `count`, on at most `threads` threads, of which the caller's is one. After a job
/// throws, no other starts, and the exception is passed on once the running ones have ended.
void for_each_index(size_t count, size_t threads, const std::function<void(size_t)>& job);

}  // namespace b
