// What all requests share.
#pragma once

#include "objwire/server.hpp"
#include "server/metrics.hpp"
#include "server/queues.hpp"
#include "transfer/server/engine.hpp"

namespace objwire::server {

struct Service : Engine {
  Service(ServerConfig settings, std::unique_ptr<Fabric> devices)
      : Engine(std::move(devices), settings.extensions, settings.loan_cache, settings.log),
        config(std::move(settings)) {}

  const ServerConfig config;  ///< Its extensions are those on offer.
  Metrics metrics;
  Signal draining;                          ///< Take no more requests.
  std::atomic<std::size_t> connecting = 0;  ///< RC connections that are being made.
  std::mutex opening;  ///< Held from spending a queue's number to giving it a place, so that CloseQueue finds it.
  Queues queues{fabric->transfers()};  ///< Last, since their threads use all of the above.

  /// Counts a record, and shows it to the embedding program.
  void report(const RequestRecord& record);

  /// The deadline for one step of a request.
  Deadline deadline() const { return {Clock::now() + config.timeout, config.timeout, &aborting}; }
};

}  // namespace objwire::server
