// From vectors to cases: which run, in which forms, and why the others cannot.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lab/lab.hpp"
#include "lab/s3_survey.hpp"
#include "steps/case.hpp"

namespace objwire::run {

/// What the programs under test have said, or shown, that they can do.
struct Profile {
  std::string client_name;
  std::string device;                           // Whose memory the client's buffers are in; empty for the host's.
  std::optional<std::string> lacks_memory;      // Why the client cannot use the memory that was asked for.
  std::set<std::string> capabilities;           // The adapter's, with "checksum:NAME" for its checksums, and --declare.
  std::set<std::string> features;               // The extensions that every side under test speaks.
  std::set<vector::Form> forms;                 // Those that the fabric and every side can use.
  std::map<S3Feature, std::string> lacking_s3;  // What the server cannot do even without a token, and how that showed.
  bool ranged_only = false;                     // These two are limits that the adapter declares.
  bool splits_only_puts = false;
  bool hides_buffers = false;                     // The client is given files, and not buffers.
  std::map<vector::Limit, std::uint64_t> limits;  // The limits that were learned from the server.
  std::optional<std::string> trouble_at_limit;    // How the server crashed or hung while one was measured.
  std::vector<std::string> notes;                 // What the user should know about them.
};

/// Whether a filter selects the vector or some case of it.
bool selects(const std::vector<std::string>& filters, const vector::Vector& vector);

/// Whether the options select the vector or some case of it.
bool is_selected(const Options& options, const vector::Vector& vector);

std::vector<Case> plan(const std::vector<vector::Vector>& vectors, const Lab& lab, const Profile& profile);

/// A case like `parent` but with the steps of `crossed`. Nothing if the options leave it out, or if it could not run.
std::optional<Case> plan_crossed(const Case& parent, const vector::Vector& crossed, const std::string& id,
                                 const Lab& lab, const Profile& profile);

/// The capabilities that some of the cases need, and that were not declared.
std::set<std::string> undeclared_capabilities(const std::vector<Case>& cases, const Profile& profile);

}  // namespace objwire::run
