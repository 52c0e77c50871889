// A fabric's directory: the shared state, a socket for each process, and the sysfs tree.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "link/layout.hpp"
#include "link/system.hpp"

namespace objwire::nic {

struct Unmap {
  std::size_t length = 0;
  void operator()(void* address) const;
};

/// OBJWIRE_NIC_LABEL, or 0.
std::uint32_t label_from_environment();

class Directory {
 public:
  /// Joins the fabric, making it with these settings if need be.
  Directory(const std::filesystem::path& path, const Settings& settings);
  /// Joins the fabric that OBJWIRE_FABRIC names.
  static Directory of_environment();
  /// Writes the sysfs tree and the device nodes.
  void write_trees(const Topology& topology) const;

  const std::filesystem::path& path() const { return path_; }
  Layout& shared() const { return *shared_; }

  /// Holds the fabric's mutex. With `patience`, throws if a stopped process keeps it for longer.
  class Lock {
   public:
    explicit Lock(const Directory& directory, std::optional<std::chrono::seconds> patience = {});
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    Layout* operator->() const { return &shared_; }

   private:
    Layout& shared_;
  };

  /// Gives the record its sequence number, and adds it to the log and the counters.
  void log(Record record);
  /// Waits until `log_signal` is no longer `seen`, or for `limit`.
  void await_log(std::uint32_t seen, Clock::duration limit) const;

  std::uint32_t claim_qpn(std::uint32_t node);
  void free_qpn(std::uint32_t qpn);
  /// The node that has the queue pair, or 0.
  std::uint32_t node_with(std::uint32_t qpn) const;

  /// Keeps `owner` alive for as long as the result and this process both exist. Children do not inherit it.
  std::unique_ptr<void, Unmap> keep_alive(std::uint32_t owner) const;
  bool is_alive(std::uint32_t owner) const;

  /// Sockets are non-blocking.
  Fd listen(std::uint32_t node) const;
  /// Returns no descriptor if the node is gone, and removes its socket.
  Fd connect(std::uint32_t node) const;
  void remove_socket(std::uint32_t node) const;
  std::vector<std::uint32_t> nodes() const;

  /// The same for RDMA CM's listeners, by name.
  Fd listen(const std::string& name) const;
  Fd connect(const std::string& name) const;
  /// Holds a run of numbers for as long as the result is open. Returns no descriptor if one of them is held already.
  Fd reserve(std::uint64_t first, std::uint64_t count) const;

 private:
  std::filesystem::perms folder_mode() const;
  void create(const Topology& topology) const;
  Fd open_state() const;

  std::filesystem::path path_;
  Fd directory_;
  Fd state_;
  std::filesystem::perms file_mode_{};
  std::unique_ptr<Layout, Unmap> shared_;
};

}  // namespace objwire::nic
