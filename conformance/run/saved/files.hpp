// The two kinds of file in a folder of saved traces, to and from their text. docs/traces.md gives the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "run/matrix.hpp"
#include "run/saved/secrets.hpp"
#include "steps/case_runner.hpp"

namespace objwire::saved {

inline constexpr std::string_view run_file_name = "run.json";
inline constexpr std::uint64_t largest_file = 256 << 20;

/// Says which file, where in it, and what is wrong.
struct BadFile : io::Error {
  using io::Error::Error;
};

/// One case's trace, and what else the runner knew when its steps had ended.
struct TraceFile {
  std::string id;
  std::uint64_t size = 0;
  vector::Form form = vector::Form::text;
  run::CaseRecord record;
};

/// What a run as a whole knew.
struct RunFile {
  struct Case {
    std::string id;
    std::size_t vector = 0;  // An index into `vectors`.
    bool mandatory = false;
    double seconds = 0;
    std::optional<std::string> server_trouble;

    // If it has a trace, no verdict is saved.
    std::string file;
    std::string sha256;

    // If it has none, and the server was in no trouble.
    run::Verdict verdict = run::Verdict::error;
    std::string message;
  };
  struct Pairing {
    std::string client;
    std::string server;
    run::RunResult run;  // Its cases are left out.
    std::vector<Case> cases;
  };

  std::vector<vector::Vector> vectors;  // Their steps are left out.
  std::vector<Pairing> pairings;
};

/// The text holds none of `secrets`, and no credential from the file's own HTTP messages.
std::string to_text(const TraceFile& file, const Secrets& secrets);
std::string to_text(const RunFile& file, const Secrets& secrets);

/// These take any bytes, and throw BadFile. `name` is for the message. `slow` allows payloads of several GiB.
TraceFile parse_trace(std::string_view name, std::string_view text, bool slow = false);
RunFile parse_run(std::string_view name, std::string_view text);

}  // namespace objwire::saved
