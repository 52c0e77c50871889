// objwire peer.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "io/tcp_server.hpp"
#include "lab/lab.hpp"
#include "mutants/mutants.hpp"
#include "peers/peers.hpp"

namespace objwire::cli {
namespace {

template <class Policy>
Policy policy_of(const std::string& name, void (*mutants::Mutant::*side)(Policy&)) {
  Policy policy;
  if (name.empty()) return policy;
  const auto mutate = mutants::find(name).*side;
  if (mutate == nullptr) throw io::Error(fmt::format("{} is a mutant of the other side", name));
  mutate(policy);
  return policy;
}

}  // namespace

int peer(const Arguments& arguments) {
  const wire::Credentials credentials = run::find_credentials();
  io::VerbsOptions verbs = arguments.options.verbs;
  if (arguments.words.front() == "client") {
    peers::run_adapter(credentials, io::Device::open_all(verbs), policy_of(arguments.mutant, &mutants::Mutant::client));
    return 0;
  }
  io::catch_signals();
  const peers::ServerPolicy policy = policy_of(arguments.mutant, &mutants::Mutant::server);
  verbs.ack_timeout = policy.ack_timeout;
  peers::Server server(credentials, io::Device::open_all(verbs), policy);
  if (const auto second = run::find_second_credentials()) server.add_guest(*second);
  const io::TcpServer listener(io::Address::parse(arguments.listen),
                               [&](io::HttpConnection& connection) { server.serve(connection); });
  fmt::print(stderr, "listening on {}\n", listener.address().url());
  const io::Shield shield;
  while (io::caught_signal() == 0) io::pause_for(io::Milliseconds(20));
  return 0;
}

}  // namespace objwire::cli
