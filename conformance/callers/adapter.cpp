#include "callers/adapter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "callers/command_adapter.hpp"
#include "callers/process_adapter.hpp"

namespace objwire::run {
namespace {

constexpr std::uint64_t memory_size = 16ULL << 30;

}  // namespace

std::unique_ptr<Adapter> Adapter::start(Lab& lab) {
  if (lab.options.commands.given()) return std::make_unique<CommandAdapter>(lab);
  return std::make_unique<ProcessAdapter>(lab);
}

Adapter::Adapter(Lab& lab) : lab_(lab), memory_(memory_size, lab.scratch, fmt::format("memory-{}", label_)) {}

bool Adapter::can(std::string_view capability) const {
  return std::ranges::find(description_.capabilities, capability) != description_.capabilities.end();
}

bool Adapter::is_low_on_memory() {
  const std::lock_guard lock(allocating_);
  return allocated_ > memory_size / 8;
}

std::uint64_t Adapter::allocate(std::uint64_t size) {
  const std::lock_guard lock(allocating_);
  const std::uint64_t page = io::page_size();
  const std::uint64_t rounded = (size + page - 1) / page * page;
  if (rounded > memory_size - allocated_) throw io::Error("the vector needs more memory than the adapter has");
  return std::exchange(allocated_, allocated_ + rounded);
}

}  // namespace objwire::run
