// objwire-a's command line.
#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/process.hpp"

namespace {

using namespace objwire;

constexpr std::uint64_t kLeastPartSize = 5 << 20;

void add_byte(CLI::App& command, const char* name, const char* help, unsigned most,
              const std::function<void(std::uint8_t)>& set) {
  command.add_option_function<unsigned>(
             name, [set](unsigned value) { set(static_cast<std::uint8_t>(value)); }, help)
      ->check(CLI::Range(0U, most))
      ->group("RDMA");
}

void add_rdma(CLI::App& command, RdmaConfig& rdma) {
  command
      .add_option("--rdma-device", rdma.devices, "Use only this device; repeat it for several, in order of preference")
      ->allow_extra_args(false)
      ->group("RDMA");
  add_byte(command, "--rdma-port", "The port number to use on each device [1]", 255,
           [&](std::uint8_t port) { rdma.port = port; });
  add_byte(command, "--gid-index", "The index of the GID to use [a RoCE v2 GID, IPv4 before IPv6]", 255,
           [&](std::uint8_t index) { rdma.gid_index = index; });
  add_byte(command, "--traffic-class", "The traffic class [0]", 255,
           [&](std::uint8_t value) { rdma.traffic_class = value; });
  add_byte(command, "--sl", "The service level [0]", 15, [&](std::uint8_t level) { rdma.service_level = level; });
  command.add_option("--pkey-index", rdma.pkey_index, "The index of the partition key [0]")->group("RDMA");
  command.add_option("--dc-key", rdma.dc_key, "The DC access key [0xffeeddcc]")->group("RDMA");
  command.add_flag_callback("--no-dc", [&] { rdma.dc = false; }, "Use RC even if both ends support DC")->group("RDMA");
  command.add_flag_callback("--no-rdma", [&] { rdma.enabled = false; }, "Move every payload over HTTP")->group("RDMA");
}

void add_extensions(CLI::App& command, Extensions& extensions) {
  const auto set = [&](const std::vector<std::string>& names) { extensions = cli::extensions_from(names); };
  command
      .add_option_function<std::vector<std::string>>("--extensions", set,
                                                     "Use only the extensions in this comma-separated list [all]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"none", "hello", "token", "rc", "fence", "batch", "queue"}));
}

void add_timeout(CLI::App& command, std::chrono::milliseconds& timeout) {
  const auto set = [&](unsigned seconds) { timeout = std::chrono::seconds(seconds); };
  const std::string help =
      "Give up when the peer has been silent for this many seconds [" + std::to_string(timeout.count() / 1000) + "]";
  command.add_option_function<unsigned>("--timeout", set, help)->check(CLI::Range(1U, 86400U));
}

void add_serve(CLI::App& command, cli::ServeOptions& options) {
  ServerConfig& server = options.server;
  command.add_option("--listen", server.listen, "Listen on this HOST:PORT; port 0 picks a free one [127.0.0.1:9000]");
  command.add_option("--root", options.store.root, "The store's directory")->required();
  command.add_option("--bucket", options.buckets, "Create this bucket if it is missing")->allow_extra_args(false);
  command.add_flag_callback(
      "--no-sync", [&] { options.store.sync = false; }, "Acknowledge a write before its data has reached the disk");
  command
      .add_option("--allow-address", options.allowed_addresses,
                  "Accept only tokens that name this address or subnet; may be repeated [any]")
      ->allow_extra_args(false);
  command.add_option("--tls-cert", server.tls_certificate_file, "Serve HTTPS with this PEM certificate chain");
  command.add_option("--tls-key", server.tls_key_file, "The certificate's private key, as PEM");
  command.add_option("--access-log", options.access_log, "Append a JSON line for each request to this file");
  command.add_flag("--metrics", server.metrics, "Serve Prometheus metrics, unauthenticated, at /.objwire/metrics");
  command
      .add_option("--max-connections", server.max_connections,
                  "The most HTTP connections that may be open at once [512]")
      ->check(CLI::Range(1U, 1000000U));
  command
      .add_option("--staging-memory", server.staging_memory,
                  "Memory for RDMA transfers, each of which takes 2 MiB [256MiB]")
      ->transform(CLI::AsSizeValue(false));
  command
      .add_option("--loan-cache", server.loan_cache,
                  "How much of the stored objects may stay registered between GETs [1GiB]")
      ->transform(CLI::AsSizeValue(false));
  command
      .add_option_function<unsigned>(
          "--queue-lifetime", [&](unsigned seconds) { server.queue_lifetime = std::chrono::seconds(seconds); },
          "Seconds for which a queue may stay open [3600]")
      ->check(CLI::Range(1U, 4000000U));
  command
      .add_option_function<unsigned>(
          "--upload-expiry", [&](unsigned seconds) { server.upload_expiry = std::chrono::seconds(seconds); },
          "Abort a multipart upload that gets no new part for this many seconds [never]")
      ->check(CLI::Range(1U, 400000000U));
  command.add_option("--index-memory", options.store.index_memory, "Memory for caching the index of keys [16MiB]")
      ->transform(CLI::AsSizeValue(false));
  add_timeout(command, server.timeout);
  add_extensions(command, server.extensions);
  add_rdma(command, server.rdma);
}

void add_copy(CLI::App& command, cli::CopyOptions& options) {
  ClientConfig& client = options.client;
  command.add_option("--endpoint-url,--endpoint", client.endpoint,
                     "The server's URL, such as http://127.0.0.1:9000 [AWS_ENDPOINT_URL]");
  command.add_option("--profile", options.profile, "Take the keys and settings of this profile in ~/.aws");
  command.add_flag("--virtual-host", client.virtual_host,
                   "Put the bucket's name in the host name, and not in the path");
  command.add_flag("-r,--recursive", options.recursive, "Copy everything under a prefix or a directory");
  command
      .add_option("--parallel", options.parallel,
                  "How many ranges or parts to copy at once [1], or with --recursive, how many files [4]")
      ->check(CLI::Range(1U, 64U));
  command
      .add_option("--max-attempts", options.max_attempts,
                  "The most times that a request is tried [AWS_MAX_ATTEMPTS, or 5]")
      ->check(CLI::Range(1U, 100U));
  command.add_flag("--debug", options.debug, "Print a line for each request, retry and fallback");
  command.add_flag_callback(
      "--no-fallback", [&] { client.fallback = false; }, "Fail rather than move a payload over HTTP");
  command.add_option("--header", options.headers, "Add this S3 request header, given as 'NAME: VALUE'")
      ->allow_extra_args(false);
  command.add_option("--part-size", client.part_size, "The size of ranges or parts, from 5 to 32 MiB [32MiB]")
      ->transform(CLI::AsSizeValue(false))
      ->check(CLI::Range(kLeastPartSize, std::uint64_t{32} << 20));
  command.add_option("--ca-file", client.ca_file, "Trust these PEM certificates, not the system's");
  command.add_flag("-q,--quiet", options.quiet, "Print only errors");
  add_timeout(command, client.timeout);
  add_extensions(command, client.extensions);
  add_rdma(command, client.rdma);
}

int run(int argc, char** argv) {
  CLI::App app("S3 with payloads over RDMA. Keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.", "objwire-a");
  app.set_version_flag("--version", "objwire-a " OBJWIRE_VERSION);
  app.require_subcommand(1);

  cli::ServeOptions serve;
  add_serve(*app.add_subcommand("serve", "Serve the objects in a directory"), serve);
  CLI::App& check = *app.add_subcommand("check", "Find damaged objects in a server's directory");
  check.add_option("--root", serve.store.root, "The store's directory")->required();

  cli::CopyOptions copy;
  CLI::App& get = *app.add_subcommand("get", "Copy an object to a file");
  get.add_option("url", copy.url, "s3://BUCKET/KEY")->required();
  get.add_option("file", copy.file, "The file to write, or - for standard output")->required();
  add_copy(get, copy);
  get.add_option("--range", copy.range, "Copy only these bytes, such as 0-1023 or 1024-")->excludes("--recursive");
  get.add_flag_callback(
      "--no-verify", [&] { copy.verify = false; }, "Do not compare the bytes with the stored checksum");

  CLI::App& put = *app.add_subcommand("put", "Copy a file to an object");
  put.add_option("file", copy.file, "The file to read, or - for standard input")->required();
  put.add_option("url", copy.url, "s3://BUCKET/KEY")->required();
  put.add_option("--checksum", copy.checksum, "The checksum to send [crc32c]")
      ->check(CLI::IsMember({"crc32", "crc32c", "crc64nvme", "sha1", "sha256", "md5", "none"}));
  put.add_flag("--assume-support", copy.client.assume_support,
               "Send a token before the server has shown that it supports RDMA. A server that does not may store an "
               "empty object");
  add_copy(put, copy);

  ClientConfig adapted{.timeout = std::chrono::seconds(5), .parallel = 1};
  CLI::App& adapter = *app.add_subcommand("adapter", "Let the conformance suite drive the client");
  adapter.add_option("--parallel", adapted.parallel, "How many ranges or parts to copy at once [1]")
      ->check(CLI::Range(1U, 64U));
  add_timeout(adapter, adapted.timeout);
  add_rdma(adapter, adapted.rdma);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  cli::prepare_process();
  if (check) return cli::finish(cli::check(serve.store.root));
  if (get) return cli::finish(cli::get(copy));
  if (put) return cli::finish(cli::put(copy));
  return cli::finish(adapter ? cli::adapter(adapted) : cli::serve(serve));
}

}  // namespace

int main(int argc, char** argv) try { return run(argc, argv); } catch (const std::exception& exception) {
  return cli::finish(Error{ErrorKind::system, exception.what()});
}
