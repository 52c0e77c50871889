// What each GET should have delivered, by either path, and what it did.
#pragma once

#include <map>

#include "model/history.hpp"

namespace objwire::judge {

class Model;

struct Delivery {
  Selection selection;  // Of the versions that the GET may return, the one that best matches what it delivered.
  std::optional<std::string> wrong;  // How the delivered bytes differ from those.
  bool bytes_seen = false;           // Otherwise `wrong` says nothing.
  bool foreign = false;              // The wrong bytes are another object's.
  bool raced = false;                // A write of the key ran at the same time.

  /// Whether the trace shows for certain which version was delivered.
  bool identified = false;
};

/// For each successful GET whose right payload the trace shows.
std::map<const View*, Delivery> find_deliveries(const Model& model);

/// The version that a GET or HEAD is known to have read, if RDMA stored it or read it. Otherwise null.
const Version* version_read_by(const Model& model, const View& read);

std::optional<wire::ContentRange> content_range(const View& view);

}  // namespace objwire::judge
