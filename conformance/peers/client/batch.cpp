// A batch, split into requests as need be, or sent as ranged GETs.
#include <fmt/format.h>

#include "peers/client/client.hpp"

namespace objwire::peers {
namespace {

using control::ErrorCode;

constexpr std::size_t envelope_size = 1024;  // More than a session, a token and the tables around them.

std::size_t reads_that_fit(const std::vector<trace::ObjectName>& objects) {
  control::ReadBatchT empty;
  empty.objects = wire::to_message(objects);
  const std::size_t used = wire::encode_message(wire::make_body(std::move(empty))).size() + envelope_size;
  if (used + sizeof(control::Read) > wire::largest_message) throw Failure{"the objects' names do not fit one message"};
  return std::min(wire::most_reads, (wire::largest_message - used) / sizeof(control::Read));
}

}  // namespace

std::optional<control::BodyUnion> Client::send_read_request(Call& call, std::string_view feature,
                                                            const std::function<control::BodyUnion(Offer&)>& write,
                                                            const std::function<void(Offer&, bool)>& settle) {
  for (unsigned attempt = 0; attempt < policy_.max_control_attempts; ++attempt) {
    call.check();
    const auto session = extensions_.session(call);
    if (!session || !extensions_.may_use(*session, feature)) return std::nullopt;
    Offer offer;
    if (const auto instead = prepare(call, {}, call.buffer, offer)) {
      if (instead == Next::fall_back) return std::nullopt;
      continue;
    }
    if (!offer.session) return std::nullopt;
    policy_.on_offer(call, offer);
    const control::BodyUnion request = write(offer);
    offer.response =
        endpoint_.send(call, wire::control_request(wire::encode_message(request), offer.session->welcome.instance));
    const control::BodyUnion answer = offer.response ? wire::answer_of(*offer.response).body : control::BodyUnion();
    const bool fits = wire::fitting_states(request, answer) != nullptr;
    if (const auto* error = answer.AsError()) {
      if (error->code == ErrorCode::unknown_session) offer.session->ended = true;
      if (error->code == ErrorCode::connection_lost && offer.connection) offer.connection->lost = true;
    }
    settle(offer, fits);
    if (fits) return answer;
  }
  call.check();
  throw Failure{"the server gave no answer that fits"};
}

// Returns the ETag of a read that was delivered.
std::optional<std::string> Client::read_over_http(Call& call, trace::ObjectName object, const trace::Read& read) {
  if (read.offset > UINT64_MAX - read.length) return std::nullopt;
  trace::Request request = wire::get_request(*wire::to_message({std::move(object)}).front());
  request.headers.set("Range", fmt::format("bytes={}-{}", read.offset, read.offset + read.length - 1));
  try {
    const trace::Response response = endpoint_.send_plain(call, request);
    const trace::Content bytes = response.body.slice(response.status == 206 ? 0 : read.offset, read.length);
    if (bytes.size() != read.length) return std::nullopt;
    bytes.copy_to(call.buffer.data() + read.at);
    return response.headers.get("etag").value_or("");
  } catch (const Failure& failure) {
    if (failure.status / 100 != 4) throw;
    return std::nullopt;
  }
}

Client::ReadVersions Client::fetch_reads(Call& call, const std::vector<trace::ObjectName>& objects,
                                         std::span<const trace::Read> reads) {
  const auto write = [&](Offer& offer) {
    control::ReadBatchT batch;
    batch.session = offer.token.session;
    batch.token = wire::to_ow1(offer.token);
    batch.objects = wire::to_message(objects);
    for (const trace::Read& read : reads) batch.reads.push_back(wire::to_message(read));
    return wire::make_body(std::move(batch));
  };
  const auto answer = send_read_request(call, "batch", write, [&](Offer& offer, bool fits) {
    offer.in_doubt = !fits;
    release(call, offer);
  });
  if (!answer && !may_fall_back()) throw Failure{"the server does not offer batches", adapter::Outcome::declined};
  const control::BatchDoneT* done = answer ? answer->AsBatchDone() : nullptr;
  ReadVersions versions(reads.size());
  for (std::size_t index = 0; index < reads.size(); ++index) {
    const trace::Read& read = reads[index];
    if (read.object >= objects.size()) continue;
    if (done == nullptr) {
      versions[index] = read_over_http(call, objects[read.object], read);
    } else if (done->statuses[index] == wire::ReadStatus::ok) {
      versions[index] = done->objects[read.object]->etag;
    }
  }
  return versions;
}

std::vector<bool> Client::read_batch(Call& call, const std::vector<trace::ObjectName>& objects,
                                     const std::vector<trace::Read>& reads) {
  std::vector<bool> delivered;
  // BAT-10: a read counts only if it came from the same version as the first read of its object.
  std::map<std::uint32_t, std::string> first_versions;
  for (const std::size_t most = reads_that_fit(objects); delivered.size() < reads.size();) {
    const auto some = std::span(reads).subspan(delivered.size(), std::min(most, reads.size() - delivered.size()));
    for (const auto& etag : fetch_reads(call, objects, some)) {
      const std::uint32_t object = reads[delivered.size()].object;
      delivered.push_back(etag && first_versions.emplace(object, *etag).first->second == *etag);
    }
  }
  return delivered;
}

}  // namespace objwire::peers
