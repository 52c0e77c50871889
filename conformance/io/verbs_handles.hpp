// What the files of the verbs layer share. Nothing else includes this.
#pragma once

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <array>
#include <cerrno>

#include "io/verbs.hpp"

namespace objwire::io {

template <auto Destroy>
struct Destroyer {
  template <class Object>
  void operator()(Object* object) const {
    Destroy(object);
  }
};
template <class Object, auto Destroy>
using Owned = std::unique_ptr<Object, Destroyer<Destroy>>;

/// Verbs reports a failure by a null pointer and errno, or by returning the error's number.
template <class Object>
Object* made(Object* object, const char* what) {
  if (object == nullptr) fail(std::string("cannot ") + what);
  return object;
}
inline void check(int error, const char* what) {
  if (error == 0) return;
  if (error > 0) errno = error;
  fail(std::string("cannot ") + what);
}

int access_flags(RemoteAccess access);

struct Device::Handles {
  struct Source {
    std::uint8_t gid_index = 0;
    wire::QueuePairAddress address;
  };

  VerbsOptions options;
  std::string name;
  Owned<ibv_context, ibv_close_device> context;
  Owned<ibv_pd, ibv_dealloc_pd> domain;
  ibv_port_attr port{};
  std::string model;
  std::uint8_t read_depth = 1;
  bool has_dc = false;
  std::array<std::optional<Source>, 2> sources;  // The index is a Family.

  /// Throws if the port has no GID of that family.
  const Source& source(Family family) const;
  /// The way from this port to `peer`.
  ibv_ah_attr route(Family family, const wire::QueuePairAddress& peer) const;
};

}  // namespace objwire::io
