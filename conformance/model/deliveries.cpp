#include "model/deliveries.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"

namespace objwire::judge {
namespace {

// The selection, cut down if the response is a short 206.
Selection as_delivered(const View& get, Selection selection) {
  const auto given = content_range(get);
  const bool partial = get.asked_with("range") || get.s3.part_number() > 0;
  if (get.by_rdma() && partial && get.status() == 206 && given && selection.span.length > get.window_size() &&
      given->span.offset == selection.span.offset && given->span.length <= get.window_size()) {
    selection.span = given->span;
  }
  return selection;
}

// What is wrong with the delivered bytes, as far as the trace shows them.
std::optional<std::string> wrong_bytes(const View& get, const Content& expected) {
  if (!get.by_rdma()) {
    const Content& body = get.x.response->body;
    return body == expected ? std::nullopt : std::optional("the body is wrong: " + describe_difference(body, expected));
  }
  const trace::Window& window = *get.x.window;
  if (window.at_answer) {
    const Content seen = window.at_answer->slice(0, expected.size());
    const Content wanted = expected.slice(0, window.at_answer->size());
    return seen == wanted ? std::nullopt : std::optional("the window is wrong: " + describe_difference(seen, wanted));
  }
  for (const Access* access : get.accesses) {
    if (access->write && carried(*access, window, expected) == false) {
      return describe(*access, window) + " carried other bytes than the object's";
    }
  }
  return std::nullopt;
}

// Of the versions that the GET may return, the one that makes the response most right.
Selection best_reading(const View& get, const std::vector<Selection>& selections) {
  const auto score = [&](const Selection& candidate) {
    const Selection selection = as_delivered(get, candidate);
    const bool counted = get.count() == selection.span.length;
    return (wrong_bytes(get, selection.bytes()) ? 0 : 4) + (counted ? 2 : 0) +
           (selection.version->etag() == get.etag() ? 1 : 0);
  };
  return as_delivered(get, selections.size() == 1 ? selections.front() : std::ranges::max(selections, {}, score));
}

Delivery delivery_of(const Model& model, const View& get, const std::vector<Selection>& selections) {
  Delivery delivery{best_reading(get, selections)};
  delivery.raced = model.history.contended(get.s3.key, get.x.sent, get.x.answered);
  const bool visible = !get.by_rdma() || get.x.window->at_answer;
  const auto has_digest = [](const Access* access) { return access->digest.has_value(); };
  delivery.bytes_seen = visible || std::ranges::any_of(get.accesses, has_digest);
  delivery.wrong = wrong_bytes(get, delivery.selection.bytes());
  delivery.identified = !delivery.wrong && (delivery.bytes_seen || selections.size() == 1);
  if (delivery.wrong && visible) {
    const Content& seen = get.by_rdma() ? *get.x.window->at_answer : get.x.response->body;
    delivery.foreign = model.history.origin(seen, delivery.selection.bytes(), get.s3.key, false) != nullptr;
  }
  return delivery;
}

}  // namespace

std::optional<wire::ContentRange> content_range(const View& view) {
  return wire::parse_content_range(view.answered_with("content-range").value_or(""));
}

const Version* version_read_by(const Model& model, const View& read) {
  const Version* version = nullptr;
  if (const Delivery* delivery = lookup(model.deliveries, read); delivery != nullptr && delivery->identified) {
    version = delivery->selection.version;
  } else if (read.s3.operation == Operation::head_object && read.ok()) {
    const auto visible = model.history.visible(read);
    if (visible.size() == 1) version = visible.front();
  }
  if (version == nullptr || version->author == nullptr) return nullptr;
  return read.by_rdma() || version->author->by_rdma() ? version : nullptr;
}

std::map<const View*, Delivery> find_deliveries(const Model& model) {
  std::map<const View*, Delivery> deliveries;
  for (const View& get : model.facts.served) {
    if (!get.ok() || !get.s3.is_get() || model.history.aborted_by_race(get)) continue;
    if (get.has_token() && (!get.x.window || get.outcome == Outcome::invalid)) continue;
    // If the stored object is itself wrong, a GET that delivers it has done nothing new.
    if (model.storage.wrong_reads.contains(get.twin)) continue;
    const auto selections = model.history.selections(get);
    if (selections && !selections->empty()) deliveries.emplace(&get, delivery_of(model, get, *selections));
  }
  return deliveries;
}

}  // namespace objwire::judge
