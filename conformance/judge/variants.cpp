#include "judge/variants.hpp"

#include <fmt/core.h>

namespace objwire::judge {

std::set<std::string> variants_in(const Facts& facts) {
  std::set<std::string> variants;
  for (const View& view : facts.served) {
    if (!view.offers_transfer() || !view.x.response) continue;
    const bool get = view.s3.is_get();
    // A 501 that the server also gives without a token is a missing S3 feature, and no decline.
    const bool declined = view.outcome == Outcome::declined && (view.twin == nullptr || view.twin->status() != 501);
    if (declined || (get && view.outcome == Outcome::ignored && !view.x.response->body.empty()))
      variants.insert(
          fmt::format("{} declined: {}", get ? "GET" : "PUT", wire::decline_variant(*view.x.response, get)));
    if (view.token.kind == TokenKind::long_text)
      variants.insert(view.by_rdma() ? "long token: taken" : "long token: not taken");
    if (!view.by_rdma()) continue;
    if (view.status() == 206) variants.insert(fmt::format("ranged GET: reply {}", *view.reply()));
    if (!get) variants.insert(view.has_count() ? "PUT: with a count" : "PUT: no count");
  }
  return variants;
}

}  // namespace objwire::judge
