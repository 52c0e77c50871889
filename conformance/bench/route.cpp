#include "bench/route.hpp"

#include <fmt/core.h>

#include "bindings/cuobject/token.hpp"
#include "peers/random.hpp"
#include "steps/session_channel.hpp"

namespace objwire::bench {
namespace {

template <class Table>
trace::Response ask(run::Lab& lab, Table table, std::string_view instance = "") {
  return lab.ask(wire::control_request(wire::encode_message(wire::make_body(std::move(table))), instance));
}

[[noreturn]] void give_up(std::string_view request, const trace::Response& response) {
  throw NotMeasured(Outcome::declined, fmt::format("a {} got {}", request, wire::describe_status(response)));
}

}  // namespace

bool chooses_dc(Site& site) {
  const io::Device& device = *site.lab.devices.front();
  const std::string& wanted = site.settings.transport;
  const run::Offered offered = run::discover(site.lab);
  const bool rc = offered.features.contains("rc") && offered.transports.contains("rc");
  if (wanted != "rc" && device.has_dc() && (wanted == "dc" || !rc || offered.transports.contains("dc"))) return true;
  if (wanted == "dc") throw NotMeasured(Outcome::skipped, device.name() + " has no DC");
  if (const auto why = site.lab.binding->why_no_ow1()) throw NotMeasured(Outcome::skipped, "RC " + *why);
  if (!rc) throw NotMeasured(Outcome::declined, "the server does not offer RC");
  return false;
}

io::Region grant(const std::shared_ptr<io::Device>& device, std::span<char> memory, io::RemoteAccess access) {
  // Keeping the offset within 2 MiB lets a card use huge pages.
  constexpr std::uint64_t step = 2 << 20;
  static std::atomic<std::uint64_t> next = (peers::random_number() % step + 1) << 40;
  const std::uint64_t start = next.fetch_add((memory.size() / step + 2) * step);
  return {device, memory.data(), memory.size(), access, start + reinterpret_cast<std::uintptr_t>(memory.data()) % step};
}

Route::Route(run::Lab& lab, std::shared_ptr<io::Device> on, bool dc) : device(std::move(on)), lab_(lab) {
  const io::Family family = device->address(io::Family::ipv4) ? io::Family::ipv4 : io::Family::ipv6;
  if (dc) {
    token_.dc = target_.emplace(device, family).address();
  } else {
    connect(family);
  }
}

void Route::connect(io::Family family) {
  const trace::Response greeting = ask(lab_, control::HelloT{{}, {wire::protocol_version}, "objwire " OBJWIRE_VERSION});
  const control::BodyUnion welcome = wire::answer_of(greeting).body;
  if (welcome.AsWelcome() == nullptr) give_up("Hello", greeting);
  instance_ = welcome.AsWelcome()->instance;
  token_.session = welcome.AsWelcome()->session;

  queue_pair_ = io::QueuePair::rc(device, family, io::RemoteAccess::both);
  control::ConnectT connect;
  connect.session = token_.session;
  connect.queue_pair = wire::to_message(queue_pair_->address());
  connect.psn = peers::random_number() & 0xffffff;
  connect.mtu = device->mtu();
  connect.read_depth = device->read_depth();
  const trace::Response response = ask(lab_, connect, instance_);
  const control::BodyUnion answer = wire::answer_of(response).body;
  const control::ConnectedT* connected = answer.AsConnected();
  if (connected == nullptr) give_up("Connect", response);
  if (const auto why = wire::disagreement(connect, *connected))
    throw io::Error("the answer to Connect is wrong: " + *why);
  queue_pair_->connect(
      {wire::from_message(*connected->queue_pair), connect.psn, connected->mtu, connected->read_depth});
  token_.connection = connected->connection;
}

Route::~Route() {
  const io::Shield shield;
  try {
    if (queue_pair_) ask(lab_, control::DisconnectT{{}, token_.session, token_.connection}, instance_);
  } catch (const io::Error&) {  // The connection then ends at the server's idle limit.
  }
}

void Route::add_token(trace::Request& request, const trace::Segment& window) {
  token_.segments = {window};
  if (target_) return wire::add_token(request, token_);
  const bool put = request.method == "PUT";
  token_.direction = put ? wire::Direction::put : wire::Direction::get;
  ++token_.sequence;
  wire::add_token(request, token_);
  request.headers.set(wire::instance_header, instance_);
  if (put) request.headers.set("Content-MD5", std::string(wire::put_guard));
}

}  // namespace objwire::bench
