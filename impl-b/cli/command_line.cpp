#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/interrupt.hpp"

namespace b {
namespace {

void add_rdma_options(CLI::App& command, verbs::Settings& settings) {
  const auto add_byte = [&](const char* name, auto& field, unsigned least, unsigned most, const char* help) {
    command
        .add_option_function<unsigned>(
            name, [&field](unsigned value) { field = static_cast<uint8_t>(value); }, help)
        ->check(CLI::Range(least, most));
  };
  command.add_option("--rdma-device", settings.device,
                     "The RDMA device [a server: the first active one; a client: all]");
  add_byte("--rdma-port", settings.port, 1, 255, "The device's port [1]");
  add_byte("--gid-index", settings.gid_index, 0, 255, "The GID to use [a RoCE v2 one]");
  add_byte("--pkey-index", settings.pkey_index, 0, 255, "The index of the partition key [0]");
  command.add_option("--dc-key", settings.dc_key, "The DC access key [0xffeeddcc]");
  add_byte("--traffic-class", settings.traffic_class, 0, 255, "The traffic class [0]");
  add_byte("--sl", settings.service_level, 0, 15, "The service level [0]");
}

std::vector<Subnet> parse_subnets(const std::vector<std::string>& texts) {
  std::vector<Subnet> subnets;
  for (const std::string& text : texts) {
    const auto subnet = Subnet::parse(text);
    if (!subnet) throw CLI::ValidationError("--allow-address", "expected a subnet such as 10.0.0.0/8, but got " + text);
    subnets.push_back(*subnet);
  }
  return subnets;
}

/// Only for the command that runs. CLI11 would let another command's variable overwrite an option of this one.
void use_variables(CLI::App& command) {
  command.get_option("--max-attempts")->envname("AWS_MAX_ATTEMPTS");
  if (auto* endpoint = command.get_option_no_throw("--endpoint")) endpoint->envname("AWS_ENDPOINT_URL");
}

void add_serve_options(CLI::App* serve, Arguments& arguments) {
  serve->add_option("--listen", arguments.listen, "HOST:PORT to listen on [127.0.0.1:9000]");
  auto* upstream =
      serve->add_option("--upstream", arguments.upstream, "The URL of the S3 store that keeps the objects");
  serve->add_option("--memory-limit", arguments.memory_limit, "The most to keep in memory, with no upstream [8GiB]")
      ->transform(CLI::AsSizeValue(false))
      ->excludes(upstream);
  serve
      ->add_option("--expire-uploads", arguments.upload_expiry_seconds,
                   "Abort a multipart upload after this many seconds with no new part, with no upstream [never]")
      ->check(CLI::Range(0.001, 1e9))
      ->excludes(upstream);
  serve->add_option("--access-log", arguments.access_log,
                    "Append a line for each request to this file; - is standard error [none]");
  serve->add_option("--error-log", arguments.error_log, "Append a line for each failed request to this file [-]");
  auto* cert = serve->add_option("--tls-cert", arguments.tls_cert, "Serve HTTPS, with this PEM certificate chain");
  auto* key = serve->add_option("--tls-key", arguments.tls_key, "The certificate's PEM private key");
  cert->check(CLI::ExistingFile)->needs(key);
  key->check(CLI::ExistingFile)->needs(cert);
  serve
      ->add_option_function<std::vector<std::string>>(
          "--allow-address", [&](const auto& texts) { arguments.allowed = parse_subnets(texts); },
          "A subnet that tokens and connections may name; may be repeated [any]")
      ->type_name("SUBNET")
      ->allow_extra_args(false);
}

}  // namespace

int run_command_line(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  Arguments arguments;
  CLI::App app("An S3 client, server and gateway that move payloads by RDMA.", "objwire-b");
  app.set_version_flag("--version", "objwire-b " OBJWIRE_VERSION);
  app.require_subcommand(1);

  auto* serve = app.add_subcommand("serve", "Serve S3 from memory, or in front of another store");
  add_serve_options(serve, arguments);

  auto* get = app.add_subcommand("get", "Copy an object to a file");
  get->add_option("object", arguments.object, "s3://BUCKET/KEY")->required();
  get->add_option("file", arguments.file, "The file to make or replace, or - for standard output")->required();
  get->add_flag("--no-verify", arguments.no_verify, "Do not check the object against its stored checksum");
  auto* put = app.add_subcommand("put", "Copy a file to an object");
  put->add_option("file", arguments.file, "The file to read, or - for standard input")->required();
  put->add_option("object", arguments.object, "s3://BUCKET/KEY")->required();
  for (auto* command : {get, put}) {
    command->add_option("--endpoint,--endpoint-url", arguments.endpoint, "The server's URL [AWS_ENDPOINT_URL]")
        ->required();
    command->add_flag("--no-fallback", arguments.no_fallback, "Fail rather than move the payload over HTTP");
  }

  auto* adapter = app.add_subcommand("adapter", "Let the conformance suite drive the client");
  for (auto* command : {get, put, adapter}) {
    command->add_option("--timeout", arguments.timeout_seconds, "Seconds to wait for a server [30]")
        ->check(CLI::Range(0.001, 86400.0));
    command
        ->add_option("--max-attempts", arguments.max_attempts,
                     "The most attempts at one request [AWS_MAX_ATTEMPTS, or 7; the adapter: 3]")
        ->check(CLI::Range(1, 1000));
    command->preparse_callback([command](size_t) { use_variables(*command); });
  }
  for (auto* command : {serve, get, put, adapter}) {
    auto* ca_file = command->add_option("--ca-file", arguments.ca_file, "The PEM certificates to trust [the system's]");
    ca_file->check(CLI::ExistingFile);
    if (command == serve) ca_file->needs("--upstream");
    command->add_option("--profile", arguments.profile, "The profile in ~/.aws whose credentials to use [AWS_PROFILE]");
    add_rdma_options(*command, arguments.rdma);
  }

  try {
    app.parse(argc, argv);
    (*serve ? run_serve : *get ? run_get : *put ? run_put : run_adapter)(arguments);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "objwire-b: {}\n", interrupted() ? "interrupted" : error.what());
    end_if_interrupted();
    return 1;
  }
}

}  // namespace b
