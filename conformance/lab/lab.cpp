#include "lab/lab.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "bindings/dialects.hpp"
#include "io/mapping.hpp"
#include "io/supervisor.hpp"
#include "wire/s3.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

/// The server cannot store now, but may be still starting.
struct NotReady : io::Error {
  using io::Error::Error;
};

// The adapters' buffers are files in the scratch folder, if /dev/shm has this much room for them.
std::uint64_t room_for_buffers(const Options& options) { return options.slow ? 8ULL << 30 : 1ULL << 30; }

io::Family first_family(const io::Device& device) {
  return device.address(io::Family::ipv4) ? io::Family::ipv4 : io::Family::ipv6;
}

std::string_view advice_on(const trace::Response& refusal, const Options& options) {
  const std::string code = wire::xml_value(refusal.body, "Code");
  if (refusal.status >= 500 && refusal.status != 501) return "see the server's log";
  if (code == "RequestTimeTooSkewed") return "set this machine's clock, or the server's";
  if (code == "ExpiredToken" || code == "InvalidToken" || code == "InvalidTokenId")
    return "renew the credentials and their session token";
  if (refusal.status != 403 && refusal.status != 401)
    return "check that this is an S3 endpoint, and AWS_REGION, --bucket and --addressing";
  if (!options.launch.empty()) {
    return "it must take its credentials from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. A --setup command can pass "
           "them on, and --own-credentials lets you choose them";
  }
  return "check the credentials, or name a bucket that they may write with --bucket";
}

VirtualHosts virtual_hosts_of(const Options& options) {
  if (options.access.addressing != "virtual") return {};
  if (options.endpoint.empty() || wire::parse_gid(endpoint_of(options).host))
    throw io::Error("--addressing virtual needs an --endpoint with a host name, and not an address");
  return {endpoint_of(options).authority()};
}

}  // namespace

io::Address endpoint_of(const Options& options) {
  io::Address address = io::Address::parse_url(options.endpoint);
  if (!address.tls && !options.access.ca_file.empty()) throw io::Error("--ca-file needs an https:// endpoint");
  const char* bundle = io::variable("AWS_CA_BUNDLE");
  address.ca_file = options.access.ca_file.empty() && bundle != nullptr ? bundle : options.access.ca_file;
  return address;
}

std::shared_ptr<const wire::Binding> binding_of(const Options& options) {
  const vector::Access& access = options.access;
  if (trace::lower(access.token_header).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") !=
      std::string::npos)
    throw io::Error("--token-header must be the name of a header, with only letters, digits, - and _");
  if (auto binding = wire::select_binding(access.dialect, access.token_header)) return binding;
  if (wire::select_binding(access.dialect, ""))
    throw io::Error("--dialect and --token-header name different dialects: give only one of them");
  throw io::Error(fmt::format("--dialect must be one of {}", fmt::join(wire::dialect_names(), ", ")));
}

void check_loopback(const std::shared_ptr<io::Device>& device, io::Deadline deadline) {
  const io::Mapping memory(8192);
  const io::Region region(device, memory.data(), memory.size(), io::RemoteAccess::write);
  auto from = io::QueuePair::rc(device, first_family(*device), io::RemoteAccess::none);
  auto to = io::QueuePair::rc(device, first_family(*device), io::RemoteAccess::write);
  from.connect({to.address(), 1, device->mtu()});
  to.connect({from.address(), 1, device->mtu()});
  from.post({true, &region, 4096, {region.segment().address, 4096, region.segment().rkey}});
  if (from.complete(deadline) != 0U) {
    throw io::Error(
        fmt::format("a WRITE from {} to itself failed: check its link, --rdma-port and --gid-index", device->name()));
  }
}

// A random start keeps apart the labels of two runs on one fabric.
std::uint32_t Lab::new_label() {
  static std::atomic<std::uint32_t> last = static_cast<std::uint32_t>(trace::mix(0, random_hex(8)) >> 33);
  return ++last;
}

Lab::Lab(Options chosen)
    : options(std::move(chosen)),
      scratch(room_for_buffers(options)),
      virtual_hosts(virtual_hosts_of(options)),
      binding(binding_of(options)) {
  prefix = "objwire-" + random_hex(5);
  bucket = options.bucket.empty() ? prefix : options.bucket;
  if (!options.endpoint.empty()) endpoint = endpoint_of(options);
  credentials =
      endpoint || options.access.own_credentials ? find_credentials(options.access.profile) : fresh_credentials();
  if (options.role != vector::Role::client) second_credentials = find_second_credentials();
  if (!second_credentials && !options.launch.empty()) second_credentials = fresh_credentials();
  if (second_credentials) second_credentials->region = credentials.region;
  if (!options.other_nodes.empty() && !virtual_hosts.domain.empty())
    throw io::Error("--addressing virtual works with only one --endpoint");
  for (const std::string& url : options.other_nodes) {
    other_nodes.push_back(io::Address::parse_url(url));
    other_nodes.back().ca_file = endpoint->ca_file;
  }
  open_fabric();
  if (!options.launch.empty()) {
    endpoint = io::Address{"127.0.0.1", port_.emplace().number()};
    endpoint->ca_file = options.access.ca_file;
    endpoint->tls = !endpoint->ca_file.empty();
    std::string rdma_ip = "127.0.0.1";
    if (nic) {
      rdma_ip = nic->fabric().devices().back().ipv4;
    } else if (!devices.empty()) {
      rdma_ip = wire::format_gid(devices.back()->address(first_family(*devices.back())).value().gid);
    }
    server_ = std::make_unique<LaunchedServer>(options, endpoint->port, rdma_ip, environment(server_label_),
                                               [this](const std::string& text) { return redacted(text); });
    start_server();
    server_->set_up(io::after(start_limit()));
  }
  try {
    if (endpoint) await_storage();
    check_other_nodes();
  } catch (...) {
    undo_preflight();
    throw;
  }
}

Lab::~Lab() {
  if (!endpoint) return;
  const io::Shield shield;
  try {
    // A PUT that was cut off can still land, so once may not be enough.
    for (int attempt = 0; attempt < 3; ++attempt) {
      if (remove_objects(bucket, prefix + "/") && (!made_bucket_ || ask({"DELETE", wire::make_target(bucket)}).ok()))
        return;
      io::pause_for(scaled(200));
    }
  } catch (const io::Error&) {
    if (server_ && server_->ending()) return;
  }
  fmt::print(stderr, "objwire: could not remove all that the run made: see s3://{}/{}/\n", bucket, prefix);
}

trace::Stamp Lab::stamp() { return nic ? nic->fabric().stamp() : ++clock_; }

io::Milliseconds Lab::scaled(int milliseconds) const {
  return io::Milliseconds(static_cast<std::int64_t>(milliseconds * options.time_scale));
}

io::Environment Lab::environment(std::uint32_t label) const {
  const wire::Credentials second = second_credentials.value_or(wire::Credentials{});
  return {{"AWS_ACCESS_KEY_ID", credentials.access_key},
          {"AWS_SECRET_ACCESS_KEY", credentials.secret_key},
          {"AWS_SESSION_TOKEN", credentials.session_token},
          {"AWS_REGION", credentials.region},
          {second_access_key_variable, second.access_key},
          {second_secret_key_variable, second.secret_key},
          {"AWS_EC2_METADATA_DISABLED", "true"},
          {"OBJWIRE_NIC_LABEL", std::to_string(label)},
          {io::library_log_variable, scratch.path() / "libraries"}};
}

wire::Credentials Lab::issue_credentials() {
  wire::Credentials issued = fresh_credentials();
  const std::lock_guard lock(issued_mutex_);
  issued_secrets_.push_back(issued.secret_key);
  return issued;
}

std::vector<std::string> Lab::secrets() const {
  const std::lock_guard lock(issued_mutex_);
  std::vector<std::string> all = issued_secrets_;
  all.push_back(credentials.secret_key);
  if (second_credentials) all.push_back(second_credentials->secret_key);
  if (!credentials.session_token.empty()) all.push_back(credentials.session_token);
  return all;
}

std::string Lab::redacted(const std::string& text) const {
  return without_secrets(second_credentials ? without_secrets(text, *second_credentials) : text, credentials);
}

std::set<std::string> Lab::libraries_in_use() const {
  std::set<std::string> names;
  std::ifstream own(scratch.path() / "libraries");
  for (std::string name; own >> name;) names.insert(name);
  // A server that the suite did not start writes to the file of the fabric that they share.
  const char* shared = io::variable(io::library_log_variable);
  std::ifstream others(shared != nullptr && !options.endpoint.empty() ? shared : "");
  for (std::string name; others >> name;) {
    if (name == "libcuobjserver") names.insert(name);
  }
  return names;
}

void Lab::open_fabric() {
  if (options.fabric == FabricKind::none) return;
  if (options.fabric == FabricKind::emulated) {
    nic = std::make_unique<io::Nic>(io::variable("OBJWIRE_FABRIC"));
    if (options.role != vector::Role::server && !options.slow) nic->fabric().set_digests(true);
  }
  devices = io::Device::open_all(options.verbs);
  if (devices.empty() && nic) {
    throw io::Error(
        "OBJWIRE_FABRIC is set, but the emulated NIC is not loaded: put \"objwire exec --\" before this command");
  }
  if (devices.empty())
    throw io::Error("there is no RDMA device: use --fabric emulated, or --fabric none for HTTP alone");
  if (options.fabric == FabricKind::verbs) check_loopback(devices.front(), io::after(scaled(5000)));
}

void Lab::start_server() {
  server_->start();
  std::string last_answer;
  const bool listens = io::poll_until(io::after(start_limit()), [&] {
    if (const auto ending = server_->ending()) throw io::Error("the server's command never listened: it " + *ending);
    try {
      ask({"GET", "/"});
      return true;
    } catch (const io::Error& error) {
      last_answer = error.what();
      return false;
    }
  });
  if (!listens) {
    throw io::Error(fmt::format("the server does not answer on {} ({}): make it listen there, or raise --time-scale{}",
                                endpoint->authority(), last_answer, server_->log_tail()));
  }
}

void Lab::restart_server() {
  server_->kill();
  // The shell is gone, but the server may not be yet.
  io::poll_until(io::after(scaled(5000)), [&] {
    try {
      const io::Listener vacant(*endpoint);
      return true;
    } catch (const io::Error&) {
      return false;
    }
  });
  start_server();
  try {
    await_storage();
  } catch (const io::Error&) {
    // A server that keeps its accounts in memory has lost what the set-up did. One that does not might refuse it twice.
    if (options.access.setup.empty()) throw;
    server_->set_up(io::after(start_limit()));
    await_storage();
  }
}

std::string Lab::host_for(const trace::Request& request) const {
  return endpoint ? virtual_hosts.host_for(request, endpoint->authority()) : "localhost";
}

trace::Request Lab::as_sent(trace::Request request) const {
  if (!endpoint) return request;
  // A client that spoke Core is not translated, since that would hide that it cannot work with this server.
  if (!wire::signs_core_token(request)) request = binding->write_request(std::move(request));
  return virtual_hosts.addressed(std::move(request));
}

void Lab::sign(trace::Request& request, const wire::Credentials& signer, std::time_t now, bool presigned) const {
  request.headers.erase("authorization");
  wire::remove_presignature(request);
  trace::Request sent = as_sent(request);
  if (presigned) {
    request.target += wire::presigned_query(sent, signer, now);
    return;
  }
  wire::sign(sent, signer, now);
  // Reading `sent` back would not do, since a malformed token need not survive two translations.
  for (const char* name : {"x-amz-date", "x-amz-content-sha256", "x-amz-security-token", "Authorization"}) {
    const auto value = sent.headers.get(name);
    if (value && value != request.headers.get(name)) request.headers.set(name, *value);
  }
}

const io::Address& Lab::node_for(const trace::Request& request) const {
  const auto named = std::ranges::find(other_nodes, request.headers.get("host").value_or(""), &io::Address::authority);
  return named == other_nodes.end() ? *endpoint : *named;
}

bool Lab::spoils_signature(const trace::Request& request) const {
  // With virtual hosts, the client has signed for the proxy's address.
  if (!virtual_hosts.domain.empty()) return true;
  if (binding->is_core()) return false;
  return wire::verify(as_sent(request), credentials, std::time(nullptr)) != wire::Verification::valid;
}

trace::Request Lab::outgoing(trace::Request request) const {
  if (!request.headers.has("host")) request.headers.set("Host", host_for(request));
  sign(request, credentials, std::time(nullptr));
  return as_sent(std::move(request));
}

trace::PlainFaults Lab::plain_faults() {
  const std::lock_guard lock(plain_faults_mutex_);
  if (!plain_faults_) plain_faults_ = find_plain_faults(*this);
  return *plain_faults_;
}

trace::Response Lab::ask(trace::Request request) {
  wire::hash_payload(request);
  return io::fetch(node_for(request), outgoing(request), answer_deadline());
}

trace::Request Lab::bucket_creation(const std::string& name) const {
  const std::string place =
      fmt::format("<CreateBucketConfiguration><LocationConstraint>{}</LocationConstraint></CreateBucketConfiguration>",
                  credentials.region);
  return {"PUT", wire::make_target(name), {}, trace::Content(credentials.region == "us-east-1" ? "" : place)};
}

// Some servers answer on their port long before they can store.
void Lab::await_storage() {
  for (const io::Deadline deadline = io::after(start_limit());; io::pause_for(io::Milliseconds(100))) {
    try {
      return try_storage();
    } catch (const NotReady& error) {
      if (const auto ending = server_ ? server_->ending() : std::nullopt)
        throw io::Error("the server never stored an object: it " + *ending);
      if (io::Clock::now() < deadline) continue;
      throw io::Error(fmt::format("after {:.0f} s of trying, {}{}",
                                  std::chrono::duration<double>(start_limit()).count(), error.what(),
                                  server_ ? server_->log_tail() : ""));
    }
  }
}

void Lab::try_storage() {
  const auto send = [&](const trace::Request& request) {
    try {
      return ask(request);
    } catch (const io::Error& error) {
      const std::string what = fmt::format("no S3 server answers at {} ({})", endpoint->url(), error.what());
      if (server_ || dynamic_cast<const io::TimedOut*>(&error) != nullptr) throw NotReady(what);
      throw io::Error(what);
    }
  };
  const auto require = [&](std::string_view doing, const trace::Response& response) {
    if (response.ok()) return;
    const std::string what = redacted(fmt::format("{} refused to {}, with {}: {}", endpoint->url(), doing,
                                                  wire::describe_status(response), advice_on(response, options)));
    if (response.status >= 500 && response.status != 501) throw NotReady(what);
    throw io::Error(what);
  };
  if (options.bucket.empty()) {
    const io::Shield until_we_know_that_it_exists;
    const bool asked_before = std::exchange(made_bucket_, true);
    const trace::Response response = send(bucket_creation(bucket));
    if (!asked_before || response.status != 409) require("make a bucket", response);
  }
  const std::string target = wire::make_target(bucket, prefix + "/preflight");
  const trace::Content payload = trace::Content::payload(options.seed, 100);
  require("store an object", send({"PUT", target, {}, payload}));
  const trace::Response stored = send({"GET", target});
  require("read an object", stored);
  if (stored.body != payload)
    throw io::Error(endpoint->url() + " does not return the object that it was sent: is it an S3 endpoint?");
}

// A node may need a moment to learn of a new bucket.
void Lab::check_other_nodes() {
  for (const io::Address& node : other_nodes) {
    const trace::Request get{"GET", wire::make_target(bucket, prefix + "/preflight"), {{{"Host", node.authority()}}}};
    trace::Response response;
    for (const io::Deadline end = answer_deadline(); !(response = ask(get)).ok() && io::Clock::now() < end;)
      io::pause_for(scaled(200));
    if (response.ok()) continue;
    throw io::Error(
        fmt::format("{} answers with {} for an object that {} has stored: every --endpoint must be a node of one store",
                    node.url(), wire::describe_status(response), endpoint->url()));
  }
}

void Lab::undo_preflight() {
  const io::Shield shield;
  try {
    ask({"DELETE", wire::make_target(bucket, prefix + "/preflight")});
    if (made_bucket_) ask({"DELETE", wire::make_target(bucket)});
  } catch (const io::Error&) {  // The first error is the one to report.
  }
}

bool Lab::remove_objects(const std::string& in_bucket, const std::string& key_prefix) {
  constexpr int most_pages = 100;
  const io::Deadline deadline = io::after(scaled(120'000));
  for (int page = 0; page < most_pages; ++page) {
    const trace::Response listing =
        ask({"GET", wire::make_target(in_bucket, "", {{"list-type", "2"}, {"prefix", key_prefix}})});
    if (!listing.ok()) return false;
    for (const std::string& key : wire::xml_values(listing.body, "Key")) {
      if (io::Clock::now() > deadline) throw io::TimedOut("the server takes too long to delete objects");
      if (key.starts_with(key_prefix) && !ask({"DELETE", wire::make_target(in_bucket, key)}).ok()) return false;
    }
    if (wire::xml_value(listing.body, "IsTruncated") != "true") return true;
  }
  return false;
}

std::optional<std::string> Lab::server_trouble() {
  try {
    ask({"HEAD", wire::make_target(bucket, prefix + "/preflight")});
    return std::nullopt;
  } catch (const io::Error& error) {
    if (server_ && io::poll_until(io::after(scaled(200)), [&] { return server_->ending().has_value(); })) {
      return "the server " + *server_->ending();
    }
    return fmt::format("the server no longer answers ({})", error.what());
  }
}

}  // namespace objwire::run
