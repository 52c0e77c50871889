#include "io/scratch_folder.hpp"

#include <unistd.h>

#include <cstdlib>

namespace objwire::io {
namespace {

constexpr const char* shared_memory = "/dev/shm";

bool shared_memory_has(std::uint64_t room) {
  return access(shared_memory, W_OK) == 0 && std::filesystem::space(shared_memory).available >= room;
}

std::string make_folder_in(const std::filesystem::path& parent) {
  std::string name = parent / "objwire-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("cannot make the folder " + name);
  return name;
}

// If this process is killed, the programs that use the folder are being ended at the same moment, and one of them may
// yet write to it or make it again. So it is removed a second time. After an orderly end it is already gone.
std::string removal_command(const std::filesystem::path& folder) {
  const std::string quoted = shell_quote(folder.string());
  return "[ -e " + quoted + " ] && for pause in 0 2; do sleep $pause; rm -rf -- " + quoted + "; done";
}

}  // namespace

ScratchFolder::ScratchFolder(std::optional<std::uint64_t> room)
    : in_memory_(room && shared_memory_has(*room)),
      path_(make_folder_in(in_memory_ ? shared_memory : std::filesystem::temp_directory_path())),
      remover_(removal_command(path_), 0) {}

// A supervisor ends all of its children, the remover among them.
ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace objwire::io
