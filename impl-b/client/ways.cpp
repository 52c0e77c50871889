#include "client/ways.hpp"

namespace b {

Token Way::token(const Segment& window, Direction direction) const {
  Token token{.segments = {window}, .direction = direction};
  if (connection) {
    token.connection = connection->number;
  } else {
    token.target = dc_target->address();
  }
  if (session) {
    token.session = session->name;
    token.sequence = ++session->last_sequence;
  }
  return token;
}

std::optional<Way> Ways::choose(const std::shared_ptr<ClientSession>& session) {
  const bool ow1_over_dc = session && session->ow1_over_dc;
  const bool may_use_rc = session && session->ow1_over_rc;
  const bool may_use_dc = ow1_over_dc || (options_.allow_dc && !may_use_rc);  // An ow1 token is safer than a text one.
  std::vector<Candidate> candidates;
  std::vector<std::shared_ptr<const verbs::Responder>> targets(paths_.size());
  for (size_t i = 0; i < paths_.size(); ++i) {
    if (may_use_dc) targets[i] = paths_[i].dc_target();
    if (targets[i]) candidates.push_back({i, Transport::dc});
    if (may_use_rc && paths_[i].device().port()->usable()) candidates.push_back({i, Transport::rc});
  }
  if (candidates.empty()) return std::nullopt;

  const Candidate best = failover_.best(candidates);
  latest_path_ = best.path;
  Way way{best, &paths_[best.path]};
  if (best.transport == Transport::dc) way.dc_target = targets[best.path];
  if (best.transport == Transport::rc || ow1_over_dc) way.session = session;
  return way;
}

std::optional<Failure> Ways::connect(Way& way, const Deadline& deadline) try {
  if (way.dc_target) return std::nullopt;
  way.connection = extensions_.connection(way.session, *way.path, deadline);
  way.first_on_connection = !way.connection->used.exchange(true);
  return std::nullopt;
} catch (const ConnectFailed& error) {
  if (!way.session->forgotten) failover_.note_failure(way.candidate);
  return no_rdma(std::string("the server did not accept an RC connection: ") + error.what());
}

bool Ways::recover(const Way& way, ErrorCode code) {
  switch (code) {
    case ErrorCode::unknown_session: extensions_.forget(way.session); return true;
    case ErrorCode::connection_lost:
      extensions_.forget(*way.session, way.connection);
      // A server closes idle connections in normal service, so only the loss of a new one counts against the path.
      if (way.first_on_connection) failover_.note_failure(way.candidate);
      return true;
    case ErrorCode::spent:
    case ErrorCode::expired:
    case ErrorCode::busy: return true;
    default: return false;
  }
}

void Ways::note_error(const Way& way) {
  if (way.dc_target) failover_.note_failure(way.candidate);
}

}  // namespace b
