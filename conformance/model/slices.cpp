#include "model/slices.hpp"

#include <algorithm>

namespace objwire::judge {

std::vector<Content> possible_slices(const CallView& call, const View& put) {
  const Content& buffer = call.call.before;
  const std::uint64_t size = put.window_size();
  if (size == 0 || size > buffer.size()) return {};
  if (put.s3.operation == Operation::put_object) return {buffer.slice(0, size)};
  const std::uint64_t part = std::clamp<std::uint64_t>(put.s3.part_number(), 1, 10000);
  return {buffer.slice((part - 1) * size, size), buffer.slice(buffer.size() - size)};
}

void infer_put_windows(trace::Trace& trace) {
  const Facts facts(trace);
  for (std::size_t index = 0; index < facts.served.size(); ++index) {
    const View& put = facts.served[index];
    if (!put.s3.is_put() || !put.x.window || put.x.window->before) continue;
    for (const CallView& call : facts.calls) {
      if (!call.is_put() || call.call.key != put.s3.key || call.call.began > put.x.sent || call.call.ended < put.x.sent)
        continue;
      for (const Content& slice : possible_slices(call, put)) {
        const auto says = [&](bool verdict) {
          return std::ranges::any_of(put.accesses,
                                     [&](auto* a) { return carried(*a, *put.x.window, slice) == verdict; });
        };
        if (says(true) && !says(false)) trace.served[index].window->before = slice;
      }
    }
  }
}

}  // namespace objwire::judge
