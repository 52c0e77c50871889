// A vector: one scenario, as data. steps/vector_file.hpp reads vectors, and vectors/README.md explains each field.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "trace/trace.hpp"

namespace objwire::run {
struct Step;  // Only steps/ looks into one.
}

namespace objwire::vector {

enum class Role { server, client, pair };
inline const std::vector<std::string> role_names{"server", "client", "pair"};
std::string_view name(Role role);

/// A token encoding and a transport.
enum class Form { text, ow1, rc };
inline const std::vector<std::string> form_names{"text", "ow1", "rc"};
std::string_view name(Form form);

/// The bucket that a server's case works in. Each but the first is made for the case.
enum class Bucket { usual, versioned, public_read, locked };
/// A limit of the server, which the suite measures before the cases.
enum class Limit { chunk, in_flight, window };
inline const std::vector<std::string> limit_names{"chunk", "in-flight", "window"};

using Steps = std::vector<std::shared_ptr<const run::Step>>;

/// The link layer that a vector is about.
enum class Link { any, roce, infiniband };

struct Vector {
  std::string id;  // "group.name".
  Role role = Role::server;
  std::string note;
  std::vector<std::string> rules;
  bool mandatory = false;
  bool built_in = false;  // Otherwise it is a user's.
  bool slow = false;
  bool disruptive = false;
  std::vector<std::uint64_t> sizes;  // One case for each; the size of steps that give none.
  std::vector<Form> forms;
  std::vector<std::string> needs;  // Capabilities, beyond those that the steps imply.

  std::string server;  // A legal variant of the suite's server, for a client.
  bool cold = false;   // No GET proves the endpoint's support first.
  bool forbid_fallback = false;
  std::optional<std::uint64_t> part_size;
  std::string region;
  trace::Certificate certificate = trace::Certificate::none;

  Link link = Link::any;
  Bucket bucket = Bucket::usual;
  std::optional<Limit> past;
  std::string cross;   // The label of the step whose phases are crossed with faults.
  std::string source;  // The JSON of such a vector.

  Steps steps;
  std::size_t step_count = 0;                              // A saved run keeps this, and not the steps.
  std::map<std::string, std::vector<std::string>> expect;  // By label: the outcomes that the case is about.

  std::string group() const { return id.substr(0, id.find('.')); }
};

/// Says where in which file, and what is wrong.
struct BrokenVector : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace objwire::vector
