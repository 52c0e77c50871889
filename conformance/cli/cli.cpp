// The grammar of the command line. This is the only file that includes CLI11, which is slow to compile.
#include "cli/cli.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "bindings/dialects.hpp"
#include "cli/commands.hpp"
#include "cli/config.hpp"
#include "report/text.hpp"
#include "vector/text_file.hpp"

namespace objwire::cli {
namespace {

using vector::Role;

constexpr int could_not_run = 2;

CLI::Validator one_of(const std::vector<std::string>& names) {
  const auto check = [names](const std::string& given) {
    if (std::ranges::find(names, given) != names.end()) return std::string();
    return fmt::format("it cannot be \"{}\"{}", given, vector::suggestion(given, names));
  };
  return {check, "{" + CLI::detail::join(names) + "}"};
}

class Grammar {
 public:
  explicit Grammar(Arguments& arguments) : arguments_(arguments), options_(arguments.options) {
    app.set_version_flag("--version", "objwire " OBJWIRE_VERSION);
    app.require_subcommand(1);
    app.footer("Exit status: 0 conformant, 1 not conformant, 2 could not run, 3 incomplete.");
    add_test("test-server", "Judge a server", Role::server);
    add_test("test-client", "Judge a client, through its commands or an adapter", Role::client);
    add_test("test-pair", "Judge a client and a server together", Role::pair);
    add_explore();
    add_matrix();
    add_judge();
    add_watch();
    add_doctor();
    add_bench();
    add_tools();
  }

  CLI::App app{"A conformance suite for S3 over RDMA.", "objwire"};
  std::function<int()> chosen;

  Vocabulary vocabulary() const {
    using enum vector::OptionKind;
    Vocabulary all;
    for (const CLI::App* command : app.get_subcommands({})) {
      if (command->get_option_no_throw("--config") == nullptr) continue;
      for (const CLI::Option* option : command->get_options()) {
        for (const std::string& name : option->get_lnames()) {
          const int most = option->get_items_expected_max();
          if (name != "help" && name != "config")
            all[command->get_name()][name] = most == 0 ? flag : most == 1 ? single : repeated;
        }
      }
    }
    return all;
  }

 private:
  CLI::App* add(CLI::App* parent, const char* name, const char* summary, const std::function<int()>& run) {
    return parent->add_subcommand(name, summary)->callback([this, run] { chosen = run; });
  }

  void add_device_options(CLI::App* command) {
    io::VerbsOptions& verbs = options_.verbs;
    const auto number = [&](const char* flag, const char* summary, unsigned most, auto& value) {
      command
          ->add_option_function<unsigned>(
              flag, [&value](unsigned given) { value = static_cast<std::uint8_t>(given); }, summary)
          ->check(CLI::Range(0U, most))
          ->group("Real devices");
    };
    number("--rdma-port", "The device's port [1]", 255, verbs.port);
    number("--gid-index", "The index of the GID to use [that of a RoCE v2 GID]", 255, verbs.gid_index);
    number("--traffic-class", "The traffic class [0]", 255, verbs.traffic_class);
    number("--sl", "The service level [0]", 15, verbs.service_level);
    number("--pkey-index", "The index of the partition key [0]", 255, verbs.pkey_index);
    command->add_option("--dc-key", verbs.dc_key, "The DC access key [0xffeeddcc]")->group("Real devices");
    if (command->get_name() != "peer") add_nic_options(command);
  }

  void add_nic_options(CLI::App* command) {
    const auto settings = [this]() -> nic::Settings& {
      return arguments_.nic ? *arguments_.nic : arguments_.nic.emplace();
    };
    const auto option = [&]<class Value>(const char* flag, Value nic::Settings::* member, const char* summary) {
      return command->add_option_function<Value>(
                        flag, [=](const Value& value) { settings().*member = value; }, summary)
          ->group("Emulated NIC");
    };
    const auto flag = [&](const char* name, bool nic::Settings::* member, const char* summary) {
      command->add_flag_callback(name, [=] { settings().*member = true; }, summary)->group("Emulated NIC");
    };
    const auto set_link = [=](const std::string& name) {
      settings().link = name == "roce" ? nic::Link::roce : nic::Link::infiniband;
    };
    command->add_option_function<std::string>("--link", set_link, "The link layer of the emulated ports [roce]")
        ->check(one_of({"roce", "infiniband"}))
        ->group("Emulated NIC");
    option("--devices", &nic::Settings::devices, "The number of emulated devices [2]")->check(CLI::Range(1, 16));
    option("--addresses", &nic::Settings::addresses, "The devices' IP addresses, in order [127.0.0.1,127.0.0.2]")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("LIST");
    option("--mtu", &nic::Settings::mtus, "The devices' MTUs, in order; the last also applies to the rest [4096]")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("LIST");
    flag("--grh-required", &nic::Settings::grh_required, "Make InfiniBand ports require a global route header");
    flag("--real-timeouts", &nic::Settings::real_timeouts,
         "Fail a dead path only after the queue pair's full time-out, and not at once");
  }

  void add_time_scale_option(CLI::App* command) {
    command->add_option("--time-scale", options_.time_scale, "Multiply every time limit and quiet period [1]")
        ->check(CLI::Range(0.1, 100.0));
  }

  void add_run_options(CLI::App* command, const char* filtered) {
    command->add_option("--filter", options_.filters, filtered)->type_name("GLOB")->allow_extra_args(false);
    command->add_option("--save-traces", arguments_.save_traces, "Save each case's trace in this new or empty folder")
        ->type_name("DIR");
    add_case_options(command, "The seed of the payloads [1]");
  }

  void add_case_options(CLI::App* command, const char* seeded) {
    command->add_option("--json", arguments_.json, "Also write the report as JSON")->type_name("FILE");
    command->add_option("--seed", options_.seed, seeded);
    command->add_option("--jobs", options_.jobs, "How many cases run at once")->check(CLI::Range(1, 64));
    add_time_scale_option(command);
    command
        ->add_option_function<std::vector<std::string>>(
            "--forms",
            [this](const std::vector<std::string>& names) {
              for (const auto& form : names)
                options_.forms.push_back(form == "text" ? vector::Form::text
                                         : form == "rc" ? vector::Form::rc
                                                        : vector::Form::ow1);
            },
            "Use only these forms of token")
        ->delimiter(',')
        ->check(one_of({"text", "ow1", "rc"}));
  }

  static void add_config_option(CLI::App* command) {
    command->add_option("--config", "Read options from this JSON file; the command line overrides it")
        ->type_name("FILE");
  }

  void add_dialect_options(CLI::App* command) {
    command->add_option("--dialect", options_.access.dialect, "The variation of Core that the peer speaks [core]")
        ->check(one_of(wire::dialect_names()));
    command
        ->add_option("--token-header", options_.access.token_header,
                     "The header that carries the token, if the peer does not use Core's")
        ->type_name("NAME");
  }

  CLI::Option* add_endpoint_options(CLI::App* command) {
    const auto set_nodes = [this](const std::vector<std::string>& urls) {
      options_.endpoint = urls.front();
      options_.other_nodes.assign(urls.begin() + 1, urls.end());
    };
    const bool takes_nodes = command->get_name() == "test-server" || command->get_name() == "explore";
    CLI::Option* endpoint =
        takes_nodes
            ? command
                  ->add_option_function<std::vector<std::string>>(
                      "--endpoint", set_nodes,
                      "The URL of a server that is already running; may be repeated for more nodes of one store")
                  ->allow_extra_args(false)
            : command->add_option("--endpoint", options_.endpoint, "The URL of a server that is already running");
    command->add_option("--ca-file", options_.access.ca_file, "Trust these PEM certificates, and not the system's")
        ->type_name("FILE");
    return endpoint->type_name("URL");
  }

  void add_server_options(CLI::App* command) {
    auto* launch =
        command
            ->add_option(
                "--launch", options_.launch,
                "The command that starts the server. It must contain {port}, and can contain {rdma_ip} and {dir}")
            ->type_name("CMD");
    add_endpoint_options(command)->excludes(launch);
    command->add_option("--setup", options_.access.setup, "A command that prepares the launched server once it listens")
        ->type_name("CMD")
        ->excludes("--endpoint");
    command
        ->add_option("--server-log", options_.access.server_log, "Append what the launched server prints to this file")
        ->type_name("FILE")
        ->excludes("--endpoint");
    command->add_flag(
        "--own-credentials", options_.access.own_credentials,
        "Give the launched server your credentials, from the environment or --profile, and not fresh ones");
    command->add_option("--bucket", options_.bucket, "Work under a fresh prefix of this bucket, instead of making one");
    command->add_option("--profile", options_.access.profile, "Take the endpoint's credentials from this AWS profile")
        ->type_name("NAME");
    command
        ->add_option("--addressing", options_.access.addressing,
                     "Whether requests name the bucket in the path or in the host name [path]")
        ->check(one_of({"path", "virtual"}));
  }

  void add_report_options(CLI::App* command) {
    const auto file = [&](const char* flag, std::string& path, const char* summary) {
      command->add_option(flag, path, summary)->type_name("FILE");
    };
    file("--junit", arguments_.junit, "Also write the report as JUnit XML");
    file("--markdown", arguments_.markdown, "Also write a summary in Markdown");
    file("--html", arguments_.html, "Also write the report as one HTML page");
    file("--known-failures", arguments_.known_failures,
         "Expect the failures in this file. Each line has a rule id or a glob of cases, and a reason");
    file("--write-known-failures", arguments_.write_known_failures,
         "Write this run's failures as a list for --known-failures");
    command->add_option("--expect", arguments_.expect, "Also exit with 0 for this verdict")
        ->check(one_of({"incomplete"}));
    command->add_flag("-v,--verbose", arguments_.verbose, "Show every case, and the timelines of those that pass");
    add_config_option(command);
  }

  void add_max_time_option(CLI::App* command) {
    const auto set_max_time = [this](double seconds) {
      arguments_.max_time = io::Milliseconds(static_cast<std::int64_t>(seconds * 1000));
    };
    command
        ->add_option_function<double>("--max-time", set_max_time, "Stop after this long, and report what has been seen")
        ->check(CLI::Range(0.001, 1e7).description(""))
        ->type_name("SECONDS");
  }

  void add_suite_options(CLI::App* command) {
    add_run_options(command, "Run only the cases or vectors whose id matches; may be repeated");
    command
        ->add_option("--exclude", options_.excludes, "Leave out the cases or vectors whose id matches; may be repeated")
        ->type_name("GLOB")
        ->allow_extra_args(false);
    add_max_time_option(command);
    command->add_option("--vectors", options_.vector_folders, "Add the vectors in this folder")
        ->type_name("DIR")
        ->allow_extra_args(false);
    add_report_options(command);
    add_device_options(command);
  }

  void add_reuse_option(CLI::App* command) {
    command->add_flag(
        "--reuse-adapters", options_.reuse_adapters,
        "Keep each adapter running for many cases. This is quicker, but one case can then affect another");
  }

  void add_client_options(CLI::App* command) {
    vector::Commands& commands = options_.commands;
    auto* get = command->add_option("--get", commands.get,
                                    "The command that copies the object {key} of {bucket} at {endpoint} to {file}");
    auto* put = command->add_option("--put", commands.put,
                                    "The command that copies {file} to the object {key} of {bucket} at {endpoint}");
    auto* timeout =
        command->add_option("--command-timeout", commands.timeout, "How long one --get or --put command may run [300]");
    timeout->check(CLI::Range(1U, vector::Commands::longest_timeout).description(""))->type_name("SECONDS");
    command->add_option("--adapter", options_.adapter, "The command that runs an adapter, in place of --get and --put")
        ->type_name("CMD")
        ->excludes(get->type_name("CMD"), put->type_name("CMD"), timeout);
  }

  void add_peer_options(CLI::App* command, Role role) {
    if (role != Role::server) {
      add_client_options(command);
      const auto set_memory = [this](const std::string& kind) { options_.device_memory = kind == "device"; };
      command->add_option_function<std::string>("--memory", set_memory, "Where the client's buffers are [host]")
          ->check(one_of({"host", "device"}));
      add_reuse_option(command);
    }
    if (role != Role::client) {
      add_server_options(command);
      command
          ->add_option("--declare", options_.declare,
                       "A promise that the server makes beyond Core, which is then tested")
          ->delimiter(',')
          ->check(one_of({"linearizable"}));
      command->add_flag("--disruptive", options_.disruptive,
                        "On a remote endpoint, also run the vectors that could stall it");
    }
    add_dialect_options(command);
    const auto set_cap = [this](const std::string& size) {
      options_.access.max_size = vector::parse_size(size);
      if (!options_.access.max_size) throw CLI::ValidationError("--max-size", "expected a size, such as 8MiB");
    };
    command
        ->add_option_function<std::string>("--max-size", set_cap,
                                           "Skip the cases that move more than this in one request")
        ->type_name("SIZE");
    command->add_option("--fabric", arguments_.fabric,
                        "The RDMA devices to use: emulated, verbs[:DEVICE[,DEVICE]] or none [emulated]");
  }

  void add_test(const char* name, const char* summary, Role role) {
    CLI::App* command = add(&app, name, summary, [this, role] {
      options_.role = role;
      return test(arguments_);
    });
    add_peer_options(command, role);
    command
        ->add_option("--require", options_.require,
                     "Report incomplete if any of these groups or operations is skipped or declined")
        ->delimiter(',')
        ->type_name("LIST");
    command->add_flag("--slow", options_.slow, "Also run the vectors that move more than 4 GiB");
    if (role == Role::server) {
      command
          ->add_option("--allow", options_.allowed,
                       "On a store that may be shared, also run the cases that make a bucket public or lock an object")
          ->delimiter(',')
          ->check(one_of({"public-bucket", "object-lock"}));
    }
    command->add_flag("--fail-fast", options_.fail_fast, "Stop at the first case that fails");
    add_suite_options(command);
  }

  void add_explore() {
    CLI::App* command = add(&app, "explore", "Judge a server, a client or a pair in generated cases",
                            [this] { return explore_peers(arguments_); });
    command->add_option("--seconds", arguments_.exploration.seconds, "How long to go on generating cases [60]")
        ->check(CLI::Range(0.0, 1e7).description(""))
        ->type_name("SECONDS");
    command->add_option("--save", arguments_.exploration.folder, "Save a vector for each broken rule in this folder")
        ->type_name("DIR");
    command->add_flag("--fail-fast", arguments_.exploration.fail_fast, "Stop at the first rule that is broken");
    add_peer_options(command, Role::pair);
    add_case_options(command, "The seed of the cases and their payloads [1]");
    add_max_time_option(command);
    add_report_options(command);
    add_device_options(command);
  }

  void add_matrix() {
    CLI::App* command =
        add(&app, "matrix", "Judge every client with every server", [this] { return matrix(arguments_); });
    command->add_option("file", arguments_.words, "A JSON file that lists the clients and servers [objwire's own]")
        ->expected(0, 1);
    command->add_option("--fabric", arguments_.fabric,
                        "The RDMA devices to use: emulated or verbs[:DEVICE[,DEVICE]] [emulated]");
    add_reuse_option(command);
    add_suite_options(command);
  }

  void add_judge() {
    CLI::App* command = add(&app, "judge", "Judge saved traces again, with no peer running",
                            [this] { return judge_traces(arguments_); });
    command->add_option("folder", arguments_.words, "A folder that --save-traces wrote")->required()->expected(1);
    command
        ->add_option("--filter", options_.filters, "Judge only the cases or vectors whose id matches; may be repeated")
        ->type_name("GLOB")
        ->allow_extra_args(false);
    command->add_option("--perfetto", arguments_.perfetto, "Also write the traces as a timeline for Perfetto")
        ->type_name("FILE");
    command->add_flag("--slow", options_.slow, "Also accept traces with payloads of more than 256 MiB");
    command->add_option("--json", arguments_.json, "Also write the report as JSON")->type_name("FILE");
    add_report_options(command);
  }

  void add_watch() {
    CLI::App* command = add(&app, "watch", "Judge the live traffic between a client and a server, until Ctrl-C",
                            [this] { return watch_traffic(arguments_); });
    command->add_option("--listen", arguments_.listen, "Where clients connect [127.0.0.1:0]")->type_name("HOST:PORT");
    add_endpoint_options(command)->required();
    add_dialect_options(command);
    add_time_scale_option(command);
    command->add_option("--json", arguments_.json, "Also write the report as JSON")->type_name("FILE");
    add_report_options(command);
  }

  void add_doctor() {
    CLI::App* command = add(&app, "doctor", "Check the devices, the credentials and a server, and say what to fix",
                            [this] { return doctor(arguments_); });
    add_server_options(command);
    add_dialect_options(command);
    command->add_option("--fabric", arguments_.fabric,
                        "The RDMA devices to use: emulated, verbs[:DEVICE[,DEVICE]] or none [emulated]");
    command->add_option("--facts", arguments_.facts, "Also measure how each device behaves, and write that as JSON")
        ->type_name("FILE");
    add_time_scale_option(command);
    add_config_option(command);
    add_device_options(command);
    command->footer("Exit status: 0 nothing to fix, 1 something to fix, 2 could not run.");
  }

  void add_bench() {
    using bench::Settings;
    Settings& settings = arguments_.benchmark;
    CLI::App* command = add(&app, "bench", "Measure the speed of a server, and optionally of a client",
                            [this] { return benchmark(arguments_); });
    add_server_options(command);
    add_dialect_options(command);
    command->add_option("--adapter", options_.adapter, "Measure this client in place of objwire's")->type_name("CMD");
    command->add_option("--fabric", arguments_.fabric,
                        "The RDMA devices to use: emulated, verbs[:DEVICE[,DEVICE]] or none [emulated]");
    const auto list = [&](const char* flag, auto& values, const char* summary) {
      return command->add_option(flag, values, summary)->delimiter(',')->type_name("LIST");
    };
    list("--measure", settings.measures, "What to measure [all]")->check(CLI::IsMember(Settings().measures));
    list("--paths", settings.paths, "What carries the payloads [both]")->check(CLI::IsMember({"rdma", "http"}));
    list("--sizes", settings.sizes, "Bytes in a request; K, M and G are powers of 1024 [4K,1M,64M]")
        ->transform(CLI::AsSizeValue(false).description(""))
        ->check(CLI::Range(std::uint64_t{1}, Settings::largest_size).description(""));
    list("--concurrency", settings.concurrency, "Requests in flight [1,8]")
        ->check(CLI::Range(1U, Settings::most_streams).description(""));
    command->add_option("--seconds", settings.seconds, "How many seconds each row is measured for [1]")
        ->check(CLI::Range(0.01, 600.0));
    command->add_option("--transport", settings.transport, "Use only this transport")
        ->check(CLI::IsMember({"dc", "rc"}));
    command->add_flag("--standing", settings.standing, "Register memory once, and not for each request");
    command->add_option("--json", arguments_.json, "Also write the report as JSON")->type_name("FILE");
    command->add_option("--html", arguments_.html, "Also write the report as one HTML page")->type_name("FILE");
    add_time_scale_option(command);
    add_config_option(command);
    add_device_options(command);
    command->footer(
        "Exit status: 0 measured, 1 a request failed or bytes were wrong, 2 could not run, 3 RDMA was declined.");
  }

  void add_tools() {
    const auto plain = [this](int (*run)(const Arguments&)) { return [this, run] { return run(arguments_); }; };
    CLI::App* command = add(&app, "mutants", "Test the suite itself against deliberately broken peers", plain(mutants));
    command->add_flag("--legal", arguments_.legal, "Run the odd but legal peers instead, which must pass");
    command
        ->add_option("--fabric", arguments_.fabric,
                     "With verbs, run as on a real device, without the emulated NIC's log and controls [emulated]")
        ->check(one_of({"emulated", "verbs"}));
    add_run_options(command, "Run only the mutants whose name matches; may be repeated");
    add_nic_options(command);

    command = add(&app, "exec", "Run a command and its children with emulated RDMA devices", plain(exec));
    command->add_option("--log", arguments_.log, "Write a line for each registration and RDMA operation to this file")
        ->type_name("FILE");
    command
        ->add_option("--counters", arguments_.counters,
                     "Write the counts of operations and bytes to this file, as JSON")
        ->type_name("FILE");
    const auto set_memlock = [this](const std::string& size) {
      arguments_.memlock = vector::parse_size(size);
      if (!arguments_.memlock) throw CLI::ValidationError("--memlock", "expected a size, such as 8MiB");
    };
    command
        ->add_option_function<std::string>("--memlock", set_memlock,
                                           "Limit each process's registered memory, as RLIMIT_MEMLOCK does on a card")
        ->type_name("SIZE");
    command
        ->add_option("--dead-link", arguments_.dead_links,
                     "Make the link of device N lose every packet, while its port stays active; may be repeated")
        ->allow_extra_args(false)
        ->type_name("N");
    add_nic_options(command);
    command->add_option("command", arguments_.words, "The command, after --")->required();
    command->positionals_at_end();

    command =
        add(&app, "env", "Print the environment variables that put a program on the fabric in a folder", plain(env));
    command->add_option("folder", arguments_.words)->required()->expected(1);
    add_nic_options(command);
    add(&app, "list", "List the vectors", plain(list))
        ->add_option("glob", options_.filters, "List only the vectors whose id matches");
    add(&app, "explain", "Show a rule or a vector", plain(explain))
        ->add_option("id", arguments_.words)
        ->required()
        ->expected(1);
    add(app.add_subcommand("token", "Work with tokens")->require_subcommand(1), "decode",
        "Explain a token field by field", plain(decode_token))
        ->add_option("text", arguments_.words)
        ->required()
        ->expected(1);

    command = add(&app, "peer", "Run the suite's own server, or its client as an adapter", plain(peer));
    command->add_option("side", arguments_.words)->required()->expected(1)->check(CLI::IsMember({"server", "client"}));
    command->add_option("--mutant", arguments_.mutant, "Behave as this mutant");
    command->add_option("--listen", arguments_.listen, "Where the server listens [127.0.0.1:0]")
        ->type_name("HOST:PORT");
    command->add_option("--rdma-device", options_.verbs.devices, "Use only this device; may be repeated")
        ->allow_extra_args(false);
    add_device_options(command);
  }

  Arguments& arguments_;
  run::Options& options_;
};

}  // namespace

int main(int argc, char** argv) {
  Arguments arguments{.all = {argv, argv + argc}};
  Grammar grammar(arguments);
  Configured configured;
  try {
    configured = apply_config(arguments.all, grammar.vocabulary());
    grammar.app.parse(std::vector(configured.words.rbegin(), configured.words.rend() - 1));
    const int status = grammar.chosen();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) io::fail("cannot write to standard output");
    return status;
  } catch (const CLI::ParseError& error) {
    for (const auto& [flag, place] : configured.places) {
      const std::string_view what = error.what();
      if (what.find(flag + ":") == std::string_view::npos && what.find(flag + " ") == std::string_view::npos) continue;
      fmt::print(stderr, "objwire: {}: {}\n", report::clean(place), report::clean(what));
      return could_not_run;
    }
    return grammar.app.exit(error) == 0 ? 0 : could_not_run;
  } catch (const io::Interrupted&) {
    if (io::caught_signal() == 0) {
      fmt::print(stderr, "objwire: the time of --max-time ran out before the first case\n");
      return could_not_run;
    }
    fmt::print(stderr, "objwire: interrupted\n");
    return 128 + io::caught_signal();
  } catch (const std::exception& error) {
    fmt::print(stderr, "objwire: {}\n", report::clean(error.what()));
    return could_not_run;
  }
}

}  // namespace objwire::cli
