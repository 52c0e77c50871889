// nic-change DEVICE ADDRESS MTU: gives a device of the fabric that it runs in a new address and a new MTU.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "control/fabric.hpp"

int main(int argc, char** argv) {
  const char* folder = std::getenv("OBJWIRE_FABRIC");
  if (argc != 4 || folder == nullptr) {
    std::fputs("usage: objwire exec -- nic-change DEVICE ADDRESS MTU\n", stderr);
    return 2;
  }
  objwire::nic::Fabric fabric(folder);
  const auto device = static_cast<unsigned>(std::stoul(argv[1]));
  fabric.set_address(device, argv[2]);
  fabric.set_mtu(device, static_cast<unsigned>(std::stoul(argv[3])));
}
