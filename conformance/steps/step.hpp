// The base types of steps. Each verb has a file in verbs/, with its fields, its needs and its action, and a line in
// verbs/list.inc.
#pragma once

#include "proxy/pending_request.hpp"
#include "steps/needs.hpp"
#include "vector/faults.hpp"
#include "vector/fields.hpp"

namespace objwire::run {

class CaseRunner;
class ClientCase;
class ServerCase;

using vector::Fields;
using vector::Roles;

/// Several cases may run one step at the same time, so a step does not change once it has been parsed.
struct Step {
  std::string label;
  unsigned times = 1;

  virtual ~Step() = default;

  /// Declares the fields of the object that is the verb's value.
  virtual void declare(Fields&) {}
  /// Declares the fields of the step itself: the one that is named after the verb, and those beside it.
  virtual void declare_step(Fields& fields, std::string_view verb);
  /// Whether it may have `times` outside `together`.
  virtual bool runs_own_copies() const { return false; }

  virtual void add_needs(Needs&, DryRun&) const {}
  /// A vector runs in every form of token unless all of its steps say no.
  virtual bool depends_on_form() const { return true; }

  /// A verb overrides this to do the same in every role. Otherwise it calls one of the next two.
  virtual void run(CaseRunner& runner) const;
  virtual void run_in_server_case(ServerCase&) const {}
  virtual void run_in_client_case(ClientCase&) const {}

 protected:
  /// Declares `as` and `times`.
  void declare_common(Fields& fields);
};

/// A step whose verb's value is the label of the steps that it acts on.
struct TargetStep : Step {
  std::string target;

  void declare_step(Fields& fields, std::string_view verb) override;
};

/// A step that makes a request or a call. It runs on a thread of its own, and has an outcome.
struct RequestStep : Step {
  bool background = false;
  unsigned repeat = 1;
  vector::Faults faults;

  void declare_step(Fields& fields, std::string_view verb) override;
  void add_needs(Needs& needs, DryRun& so_far) const override;
  void run(CaseRunner& runner) const final;

  virtual bool takes_faults() const { return true; }
  virtual PendingRequest::Kind kind() const = 0;
  /// The key that it is about, without the case's prefix.
  virtual std::string object_key(unsigned /*copy*/) const { return ""; }

  /// Sends the request to the server under test, waits for its end, and names its outcomes.
  virtual void send(ServerCase& runner, PendingRequest& pending) const = 0;
  /// The same for a call to an adapter. Only a verb for servers alone goes without it.
  virtual void call(ClientCase& runner, PendingRequest& pending) const;

  /// The outcomes that it is about, where the vector names none.
  virtual std::vector<std::string> usual_server_outcomes() const = 0;
  /// The same for a call that meets no fault.
  virtual std::string usual_client_outcome() const { return "rdma"; }

 protected:
  /// The usual outcomes of a request that asks a server to move bytes.
  std::vector<std::string> transfer_outcomes(const vector::WindowSpec& window) const;
};

struct Verb {
  std::string_view name;
  Roles roles;
  std::string_view meaning;  // Its description in the README.
  std::shared_ptr<Step> (*make)();
};

template <class Type>
Verb make_verb(std::string_view name, Roles roles, std::string_view meaning) {
  return {name, roles, meaning, []() -> std::shared_ptr<Step> { return std::make_shared<Type>(); }};
}

#define OBJWIRE_VERB(name) Verb name##_verb();
#include "steps/verbs/list.inc"
#undef OBJWIRE_VERB

const std::vector<Verb>& verbs();

/// Reads the list of steps in a field.
vector::Steps read_steps(vector::Reader& reader, const std::string& field, vector::Scope& scope);
void add_needs_of(const vector::Steps& steps, Needs& needs, DryRun& so_far);

}  // namespace objwire::run
