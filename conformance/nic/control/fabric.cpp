#include "control/fabric.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cstdlib>
#include <functional>
#include <map>

#include "link/faults.hpp"

namespace objwire::nic {
namespace {

constexpr std::chrono::seconds lock_patience{10};
constexpr std::chrono::seconds agent_patience{2};
constexpr std::size_t positions_kept = 4096;

/// `value` first, then the rest of this process's own colon-separated list.
std::pair<std::string, std::string> extended(const char* name, std::string value) {
  const char* inherited = std::getenv(name);
  if (inherited == nullptr || *inherited == '\0') return {name, value};
  return {name, (std::string(inherited) + ":").starts_with(value + ":") ? inherited : value + ":" + inherited};
}

Event to_event(const Record& record) {
  const Subject& subject = record.subject;
  return {.sequence = record.sequence,
          .kind = record.kind,
          .node = record.node,
          .label = record.label,
          .operation = subject.operation,
          .opcode = subject.opcode,
          .source_qpn = subject.source_qpn,
          .target_qpn = subject.target_qpn,
          .target_gid = subject.target_gid,
          .target_lid = subject.target_lid,
          .address = subject.address,
          .length = subject.length,
          .rkey = subject.rkey,
          .access = record.access,
          .file = record.file,
          .moved = record.outcome.moved,
          .status = record.outcome.status,
          .trap = record.outcome.trap,
          .text = record.outcome.why.str(),
          .digest = record.digest};
}

bool may_hold(const TrapSlot& slot) {
  return slot.caught > 0 && (slot.trap.action == Trap::Action::hold || slot.trap.action == Trap::Action::delay);
}

}  // namespace

struct Fabric::State {
  State(const std::filesystem::path& path, const Settings& settings)
      : directory(path, settings), owner(++directory.shared().last_owner), life(directory.keep_alive(owner)) {}

  Directory::Lock lock() const { return Directory::Lock(directory, lock_patience); }

  /// Has every agent look at the traps and links again. An agent does so before it closes a connection.
  void notify_agents() const {
    std::vector<Fd> calls;
    for (const std::uint32_t node : directory.nodes()) {
      if (Fd call = directory.connect(node)) {
        ::shutdown(call.get(), SHUT_WR);
        calls.push_back(std::move(call));
      }
    }
    const auto deadline = Clock::now() + agent_patience;
    for (const Fd& call : calls) {
      pollfd closed{call.get(), POLLIN, 0};
      while (Clock::now() < deadline && ::poll(&closed, 1, 100) <= 0) continue;
    }
  }

  void change_port(unsigned device, const std::function<void(Topology::Port&)>& change) const {
    Topology changed;
    {
      const auto state = lock();
      require(device < state->topology.devices, "the fabric has no such device");
      change(state->topology.ports[device]);
      changed = state->topology;
    }
    directory.write_trees(changed);
    notify_agents();
  }

  /// Notes that the events from sequence number `cursor` on start at the log's present end.
  void remember(const Directory::Lock& state, std::uint64_t cursor) {
    positions[cursor] = state->logged;
    if (positions.size() > positions_kept) positions.erase(positions.begin());
  }

  Batch collect(const Directory::Lock& state, std::uint64_t& cursor) {
    // The oldest slot is left out: a writer may have died while overwriting it.
    const std::uint64_t oldest = state->logged < log_capacity ? 0 : state->logged - log_capacity + 1;
    const auto at = [&](std::uint64_t position) -> const Record& { return state->log[position % log_capacity]; };
    std::uint64_t first = state->logged;
    while (first > oldest && at(first - 1).sequence >= cursor) --first;

    Batch batch;
    if (cursor != 0 && first == oldest && oldest > 0 && at(first).sequence > cursor) {
      // Stamps use up sequence numbers too, so the count is an upper bound for a cursor that we do not know.
      const auto known = positions.find(cursor);
      batch.lost = known != positions.end() ? oldest - known->second : std::min(oldest, at(first).sequence - cursor);
    }
    batch.events.reserve(state->logged - first);
    for (; first < state->logged; ++first) batch.events.push_back(to_event(at(first)));
    if (cursor <= state->last_sequence + 1) {
      cursor = state->last_sequence + 1;
      remember(state, cursor);
    }
    return batch;
  }

  Directory directory;
  std::uint32_t owner;
  std::unique_ptr<void, Unmap> life;
  std::map<std::uint64_t, std::uint64_t> positions;  // Guarded by the fabric's lock.
};

Fabric::Fabric(const std::filesystem::path& directory, unsigned devices)
    : state_(std::make_unique<State>(directory, Settings{.devices = devices})) {}

Fabric::Fabric(const std::filesystem::path& directory, const Settings& settings)
    : state_(std::make_unique<State>(directory, settings)) {
  if (state_->lock()->topology == Topology::of(settings)) return;
  throw std::runtime_error("the fabric in " + directory.string() +
                           " exists already, with other devices or settings; give these options to the command that "
                           "makes it");
}

Fabric::~Fabric() {
  try {
    set_digests(false);
    bool felt = false;
    {
      const auto state = state_->lock();
      for (TrapSlot& slot : state->traps) {
        if (slot.owner != state_->owner) continue;
        felt |= may_hold(slot);
        disarm(state, slot);
      }
      for (Outage& outage : state->outages) {
        if (outage.owner != state_->owner) continue;
        felt = true;
        outage.owner = 0;
      }
    }
    if (felt) state_->notify_agents();
  } catch (const std::exception&) {
    // The agents then find out as they would after our death.
  }
}

std::vector<std::pair<std::string, std::string>> Fabric::environment(const std::filesystem::path& directory,
                                                                     const std::filesystem::path& libraries) {
  const std::string folder = std::filesystem::absolute(libraries);
  if (!std::filesystem::exists(folder + "/libibverbs.so.1")) {
    throw std::runtime_error("the emulated NIC's libibverbs.so.1 is not in " + folder);
  }
  if (folder.find_first_of(":;") != std::string::npos) {
    throw std::runtime_error("the loader cannot search " + folder + "; move it to a path without ':' or ';'");
  }
  std::vector<std::pair<std::string, std::string>> variables{{"OBJWIRE_FABRIC", std::filesystem::absolute(directory)},
                                                             extended("LD_LIBRARY_PATH", folder)};
  // Preloading beats a program's RPATH. The loader splits this list at spaces too.
  if (folder.find(' ') == std::string::npos) {
    std::string preloaded = folder + "/libibverbs.so.1:" + folder + "/libmlx5.so.1:" + folder + "/librdmacm.so.1";
    preloaded += ":" + folder + "/libobjwire-paths.so";
    if (!std::filesystem::exists("/proc/modules")) preloaded += ":" + folder + "/libproc-modules.so";
    variables.push_back(extended("LD_PRELOAD", preloaded));
    variables.push_back(extended("ASAN_OPTIONS", "verify_asan_link_order=0"));
  }
  if (std::getenv("CUFILE_ENV_PATH_JSON") == nullptr)
    variables.emplace_back("CUFILE_ENV_PATH_JSON", folder + "/cufile.json");
  return variables;
}

bool Fabric::exists(const std::filesystem::path& directory) { return std::filesystem::exists(directory / "state"); }

std::vector<Device> Fabric::devices() const {
  const Topology topology = state_->lock()->topology;
  std::vector<Device> devices(topology.devices);
  for (unsigned index = 0; index < devices.size(); ++index) devices[index] = topology.device_at(index);
  return devices;
}

std::uint64_t Fabric::stamp() {
  const auto state = state_->lock();
  state_->remember(state, ++state->last_sequence);
  return state->last_sequence;
}

Fabric::Batch Fabric::read(std::uint64_t& cursor, std::chrono::milliseconds wait) {
  const auto deadline = Clock::now() + std::min<std::chrono::milliseconds>(wait, std::chrono::years(1));
  for (;;) {
    std::uint32_t seen = 0;
    const Clock::duration left = deadline - Clock::now();
    {
      const auto state = state_->lock();
      Batch batch = state_->collect(state, cursor);
      if (!batch.events.empty() || left.count() <= 0) return batch;
      state->log_watched = true;
      seen = state->log_signal;
    }
    state_->directory.await_log(seen, left);
  }
}

TrapId Fabric::arm(const Trap& trap) {
  require(trap.status != 0, "a trap's status must be a failure");
  const auto state = state_->lock();
  for (std::size_t tries = 0; tries <= trap_capacity; ++tries) {
    const TrapId id = ++state->last_trap;
    TrapSlot& slot = state->traps[id % trap_capacity];
    if (id == 0 || still_armed(state_->directory, state, slot)) continue;
    slot = {.id = id, .trap = trap};
    ++state->armed;
    publish();
    slot.owner = state_->owner;
    return id;
  }
  refuse(ENOSPC, "1024 traps are armed on this fabric; release some");
}

void Fabric::time_out(TrapId trap) {
  {
    const auto state = state_->lock();
    TrapSlot& slot = state->traps[trap % trap_capacity];
    if (slot.id != trap || slot.owner == 0 || !may_hold(slot)) return;
    ++slot.time_outs;
  }
  state_->notify_agents();
}

void Fabric::release(TrapId trap) {
  {
    const auto state = state_->lock();
    TrapSlot& slot = state->traps[trap % trap_capacity];
    if (slot.id != trap || slot.owner == 0) return;
    disarm(state, slot);
    if (!may_hold(slot)) return;
  }
  state_->notify_agents();
}

void Fabric::set_link(unsigned device, bool up, std::optional<std::uint32_t> label, bool silent) {
  {
    const auto state = state_->lock();
    require(device < state->topology.devices, "the fabric has no such device");
    for (Outage& outage : state->outages) {
      const bool replaced = outage.device == device && (outage.label == label || (up && !label));
      if (outage.owner == 0) continue;
      if ((replaced && (up || outage.owner == state_->owner)) || !state_->directory.is_alive(outage.owner)) {
        outage.owner = 0;
      }
    }
    if (!up) {
      auto* slot = std::ranges::find(state->outages, 0U, &Outage::owner);
      require(slot != state->outages.end(), "256 links are down on this fabric; restore some", ENOSPC);
      *slot = {.device = device, .label = label, .silent = silent};
      publish();
      slot->owner = state_->owner;
    }
  }
  state_->notify_agents();
}

void Fabric::set_address(unsigned device, const std::string& address) {
  const Gid gid = parse_address(address);
  state_->change_port(device, [&](Topology::Port& port) { (is_ipv4(gid) ? port.ipv4 : port.ipv6) = gid; });
}

void Fabric::set_mtu(unsigned device, unsigned mtu) {
  state_->change_port(device, [bytes = checked_mtu(mtu)](Topology::Port& port) { port.mtu = bytes; });
}

void Fabric::set_digests(bool on) {
  const auto state = state_->lock();
  if (on && std::count(state->digest_owners.begin(), state->digest_owners.end(), state_->owner) > 0) return;
  for (auto& owner : state->digest_owners) {
    if (owner == 0 || owner == state_->owner || !state_->directory.is_alive(owner)) {
      owner = on ? state_->owner : 0;
      if (on) return;
    }
  }
  require(!on, "16 handles want digests on this fabric already", ENOSPC);
}

Fabric::Counters Fabric::counters() const { return state_->lock()->counters; }

}  // namespace objwire::nic
