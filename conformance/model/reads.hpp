// What the audits of batches and queues share.
#pragma once

#include "bindings/ow1/reads.hpp"
#include "model/sessions.hpp"

namespace objwire::judge {

class Model;

using wire::ReadStatus;
using wire::Span;

/// The objects of a batch or a queue, as the server's answer gave them.
struct Catalogue {
  const wire::Objects& names;
  wire::Sizes sizes;
  std::vector<std::optional<Content>> contents;  // Of each readable one, where the trace shows it.

  /// What a serviceable read should deliver, if that is known.
  std::optional<Content> bytes_of(const trace::Read& read) const;
};

/// Why a status is not one that the read may have had at `when`, or nothing.
std::optional<std::string> wrong_status(const Model& model, const View& request, const Catalogue& catalogue,
                                        const trace::Read& read, ReadStatus due, ReadStatus status, trace::Stamp when);
/// Whether `runs`, which wire::joined has made, hold all of `span`.
bool covers(const std::vector<Span>& runs, const Span& span);
/// The first byte outside `spans` in which the two differ.
std::optional<std::uint64_t> change_outside(const Content& seen, const Content& before, std::vector<Span> spans);
/// "byte 5 is 0x1f, expected 0x20", of that byte.
std::string describe_change(const Content& seen, const Content& before, std::uint64_t at);
/// "read 3 (512 bytes from offset 10 of object 0, to byte 1536)".
std::string describe(const trace::Read& read, std::uint64_t number, std::string_view noun = "read");

}  // namespace objwire::judge
