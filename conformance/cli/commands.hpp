// The commands. Each returns the exit status, or throws an error whose message is for the user.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/settings.hpp"
#include "control/fabric.hpp"
#include "explore/explore.hpp"
#include "io/wait.hpp"
#include "lab/options.hpp"

namespace objwire::cli {

struct Arguments {
  std::vector<std::string> all;  // The command line, as it was given.
  run::Options options;
  bench::Settings benchmark;
  explore::Settings exploration;
  std::string fabric;
  std::optional<nic::Settings> nic;  // If any of them was given.
  std::string json;
  std::string junit;
  std::string markdown;
  std::string html;
  std::string known_failures;
  std::string write_known_failures;
  std::string expect;
  std::string save_traces;
  std::string perfetto;
  std::optional<io::Milliseconds> max_time;
  bool verbose = false;
  bool legal = false;

  std::vector<std::string> words;  // A command's operands.
  std::string mutant;
  std::string listen = "127.0.0.1:0";
  std::string log;
  std::string counters;
  std::optional<std::uint64_t> memlock;
  std::vector<unsigned> dead_links;
  std::string facts;
};

int test(Arguments& arguments);
int explore_peers(Arguments& arguments);
int matrix(Arguments& arguments);
int judge_traces(const Arguments& arguments);
int watch_traffic(Arguments& arguments);
int doctor(Arguments& arguments);
int benchmark(Arguments& arguments);
int mutants(const Arguments& arguments);
int exec(const Arguments& arguments);
int env(const Arguments& arguments);
int peer(const Arguments& arguments);
int list(const Arguments& arguments);
int explain(const Arguments& arguments);
int decode_token(const Arguments& arguments);

/// Checks that the peers of the role are named, and chooses the fabric. If it had to run the command again on a new
/// fabric, it returns that run's exit status.
std::optional<int> prepare_peers(Arguments& arguments);

/// Sets `options.fabric` from --fabric.
void choose_fabric(const std::string& name, run::Options& options);

/// Unless this process is on an emulated fabric, runs the same command on a new one, and returns its exit status.
/// With another --fabric it does nothing.
std::optional<int> rerun_on_fabric(const Arguments& arguments);

}  // namespace objwire::cli
