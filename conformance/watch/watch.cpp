#include "watch/watch.hpp"

#include <fmt/core.h>

#include <deque>

#include "io/relay.hpp"
#include "io/tcp_server.hpp"
#include "lab/lab.hpp"
#include "watch/exchange_queue.hpp"

namespace objwire::watch {
namespace {

constexpr io::Milliseconds idle_limit{660'000};
constexpr io::Milliseconds tick{10};

void pass_on(io::Socket& client, io::Socket& server, ExchangeQueue& docket, Tally& tally) {
  std::deque<ExchangeQueue::Entry*> entries;
  io::HttpTap tap({[&](const trace::Request& head) { entries.push_back(docket.asked(head)); },
                   [&] { docket.answered(entries.front()); },
                   [&](io::Tapped tapped) {
                     docket.ended(entries.front(), std::move(tapped));
                     entries.pop_front();
                   },
                   [&](const trace::Request& request) { docket.sent(request); }});
  try {
    io::relay(
        client, server, [&](std::string_view bytes) { tap.from_client(bytes); },
        [&](std::string_view bytes) { tap.from_server(bytes); }, idle_limit);
  } catch (const io::Error& error) {
    // Requests that passed unread would make their accesses look like late ones of others.
    tally.remark("unreadable",
                 fmt::format("A connection was closed, because {}. Clients reach watch by http://.", error.what()));
  } catch (const io::Interrupted&) {
  }
  tap.close();
}

// It may have been started at the same moment as we were.
void await_server(const io::Address& server, io::Milliseconds patience) {
  std::string problem;
  const bool reached = io::poll_until(io::after(patience), [&] {
    try {
      io::Socket::connect(server, io::after(patience));
      return true;
    } catch (const io::Error& error) {
      problem = error.what();
      return false;
    }
  });
  if (!reached) throw io::Error(fmt::format("no server answers at {} ({})", server.url(), problem));
}

}  // namespace

run::RunResult watch(const run::Options& options, const io::Address& listen, const Tally::Listener& listener) {
  const auto scaled = [&](int milliseconds) {
    return io::Milliseconds(static_cast<std::int64_t>(milliseconds * options.time_scale));
  };
  const io::Address server = run::endpoint_of(options);
  await_server(server, scaled(5000));
  Tally tally(listener);
  ExchangeQueue docket(run::binding_of(options),
                       options.fabric == run::FabricKind::emulated
                           ? std::make_unique<AccessLog>(io::variable("OBJWIRE_FABRIC"))
                           : nullptr,
                       tally);
  const auto start = io::Clock::now();
  const io::Shield until_reported;
  {
    const io::TcpServer proxy(listen, [&](io::HttpConnection& connection) {
      try {
        io::Socket upstream = io::Socket::connect(server, io::after(scaled(5000)));
        pass_on(connection.socket(), upstream, docket, tally);
      } catch (const io::Error& error) {
        tally.remark("unreachable",
                     fmt::format("A connection was closed, because the server was not reached ({}).", error.what()));
      }
    });
    listener(fmt::format("listening on {}, for {}. Ctrl-C ends with the report.", proxy.address().url(), server.url()));
    for (; io::caught_signal() == 0; io::pause_for(tick)) docket.tick();
  }
  // A late access may follow the last response.
  io::pause_for(scaled(150));
  docket.finish();
  run::RunResult result = tally.result(options);
  result.seconds = std::chrono::duration<double>(io::Clock::now() - start).count();
  return result;
}

}  // namespace objwire::watch
