#include "link/sysfs.hpp"

#include <fcntl.h>

#include <cstdio>

#include "link/system.hpp"

namespace objwire::nic {
namespace {

namespace fs = std::filesystem;

/// Groups of four hexadecimal digits, from byte `first` on.
std::string sysfs_text(const Gid& gid, std::size_t first) {
  std::string text;
  for (std::size_t at = first; at < gid.size(); at += 2) {
    char group[8];
    std::snprintf(group, sizeof group, "%s%02x%02x", at == first ? "" : ":", gid[at], gid[at + 1]);
    text += group;
  }
  return text;
}

std::string hexadecimal(unsigned value) {
  char text[16];
  std::snprintf(text, sizeof text, "0x%x", value);
  return text;
}

struct TreeWriter {
  void make_folder(const fs::path& path) const {
    if (fs::exists(path)) return;
    make_folder(path.parent_path());
    fs::create_directory(path);
    fs::permissions(path, folder_mode);
  }

  /// A reader sees the old line or the new one.
  void write(const fs::path& path, std::string line) const {
    make_folder(path.parent_path());
    const fs::path draft = path.parent_path() / ".new";
    const Fd file(
        checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), "create a sysfs file"));
    line += '\n';
    checked(::write(file.get(), line.data(), line.size()), "write a sysfs file");
    fs::permissions(draft, file_mode);
    fs::rename(draft, path);
  }

  /// Making a device node needs root, so each is a link to a character device that anyone may open.
  void add_node(const fs::path& path) const {
    make_folder(path.parent_path());
    if (!fs::is_symlink(path)) fs::create_symlink("/dev/null", path);
  }

  void write_port(const fs::path& port, unsigned device) const {
    write(port / "link_layer", topology.is_roce() ? "Ethernet" : "InfiniBand");
    write(port / "state", "4: ACTIVE");
    write(port / "phys_state", "5: LinkUp");
    write(port / (std::string("state") + port_down_suffix), "1: DOWN");
    write(port / (std::string("phys_state") + port_down_suffix), "3: Disabled");
    write(port / "rate", "100 Gb/sec (4X EDR)");
    write(port / "lid", hexadecimal(topology.lid_of(device)));
    write(port / "sm_lid", topology.is_roce() ? "0x0" : "0x1");
    write(port / "lid_mask_count", "0");
    for (unsigned index = 0; index < topology.partitions(); ++index)
      write(port / "pkeys" / std::to_string(index), hexadecimal(Topology::pkey_at(index)));
    for (unsigned index = 0; index < topology.valid_gids(); ++index) {
      const std::string entry = std::to_string(index);
      write(port / "gids" / entry, sysfs_text(topology.gid_at(device, index), 0));
      write(port / "gid_attrs/types" / entry, topology.is_roce_v2(index) ? "RoCE v2" : "IB/RoCE v1");
      if (topology.is_roce()) write(port / "gid_attrs/ndevs" / entry, "lo");
    }
  }

  const Topology& topology;
  fs::perms file_mode;
  fs::perms folder_mode;
};

}  // namespace

void write_sysfs(const fs::path& root, const Topology& topology, fs::perms file_mode, fs::perms folder_mode) {
  const TreeWriter tree{topology, file_mode, folder_mode};
  tree.add_node(root / "dev/infiniband/rdma_cm");
  tree.write(root / "sys/class/infiniband_verbs/abi_version", "6");
  for (unsigned device = 0; device < topology.devices; ++device) {
    const std::string node = "uverbs" + std::to_string(device);
    tree.add_node(root / "dev/infiniband" / node);
    tree.write(root / "sys/class/infiniband_verbs" / node / "ibdev", device_name(device));
    const fs::path base = root / "sys/class/infiniband" / device_name(device);
    tree.write(base / "board_id", "OBJWIRE_EMULATED");
    tree.write(base / "fw_ver", "0.0.0-objwire");
    tree.write(base / "hca_type", "MT4123");
    tree.write(base / "node_type", "1: CA");
    for (const char* name : {"node_guid", "sys_image_guid"})
      tree.write(base / name, sysfs_text(link_local_gid(device), 8));
    tree.write(base / "device/vendor", "0x15b3");
    tree.write(base / "device/device", "0x101b");
    tree.write(base / "device/numa_node", "-1");
    tree.write_port(base / "ports/1", device);
  }
}

}  // namespace objwire::nic
