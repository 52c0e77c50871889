// The rules of spec/control.md: the form of control messages.
#include "rules/common.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

bool is_from_later_revision(const Control& control) {
  const auto all_among = [](const std::vector<std::string>& names, const std::set<std::string>& known) {
    return std::ranges::all_of(names, [&](auto& name) { return known.contains(name); });
  };
  const control::WelcomeT* welcome = control.welcome();
  return has_later_fields(control.view.x.response->body) ||
         (welcome != nullptr &&
          !(all_among(welcome->features, {std::begin(wire::known_features), std::end(wire::known_features)}) &&
            all_among(welcome->transports, {"dc", "rc"})));
}

bool was_acted_on(const Control& control) {
  return control.answer.kind == wire::MessageKind::valid && !control.error();
}

}  // namespace

static Ruling check_ctl_1(const Model& model, const Control& control) {
  if (control.is_authentic()) return no_occasion();
  if (control.view.x.response && was_acted_on(control))
    return wrong_answer(control, "is not signed correctly over the hash of its body");
  const Ruling access = either(batch_aspect(model, control.view, Aspect::no_access_unless_signed),
                               queue_aspect(model, control.view, Aspect::no_access_unless_signed));
  return either(access, held_if(control.view.x.response.has_value()));
}
const Checker CTL_1({.needs = http, .needs_to_hold = whole_case}, check_ctl_1);

static Ruling check_ctl_2(const Model& model, const Control& control) {
  const auto due = was_considered(control) ? due_refusal(model, control) : std::nullopt;
  if (!due) return no_occasion();
  if (is_refused_with(control, *due)) return held();
  const std::string why = control.request.problem.empty() ? "" : " (" + control.request.problem + ")";
  return wrong_answer(control, fmt::format("calls for {}{}", EnumNameErrorCode(*due), why));
}
const Checker CTL_2({.needs = http, .needs_to_hold = whole_case}, check_ctl_2);

static Ruling check_ctl_3(const Model& model, const Control& control) {
  if (!was_considered(control) || !has_later_fields(control.view.x.request.body) || due_refusal(model, control))
    return no_occasion();
  if (was_acted_on(control)) return held();
  const bool blames_message = control.error().value_or(ErrorCode::other) <= ErrorCode::unsupported;
  const bool has_no_session =
      !control.session().empty() && session_is_closed(model.facts, model.served, control.view, control.session());
  return blames_message && !has_no_session ? wrong_answer(control, "is valid, with fields of a later revision")
                                           : no_occasion();
}
const Checker CTL_3({.needs = whole_case, .yields_to = {&HEL_6}}, check_ctl_3);

static Ruling check_ctl_4(const Model&, const Control& control) {
  if (!control.is_hello() && control.session().empty())
    return broken("the body is not a valid request{}{}", control.request.problem.empty() ? "" : ": ",
                  control.request.problem);
  if (!control.is_authentic()) return broken("it is not signed correctly over the hash of its body");
  const auto type = control.view.asked_with("content-type");
  return type == wire::control_content_type
             ? held()
             : broken("its Content-Type is {}", wire::printable(type.value_or("missing")));
}
const Checker CTL_4({.needs = http, .needs_to_hold = whole_case}, check_ctl_4);

// No client has to use what it is offered, so only a contrast within one case shows a breach.
static void check_ctl_5(const Model& model, Rulings& out) {
  const Sessions& asked = model.asked;
  std::set<const Control*> in_use;
  for (const View* view : asked.offers) {
    if (const wire::Token* token = ow1_of(*view))
      in_use.insert({asked.opening(token->session), asked.connecting(token->session, token->connection)});
  }
  std::set<control::Body> used_when_plain;
  for (const Control& control : asked.controls) {
    if (control.welcome() == nullptr && control.answer.body.AsConnected() == nullptr) continue;
    const bool used = in_use.contains(&control);
    const bool had_use = std::ranges::any_of(
        model.trace.calls, [&](const trace::Call& call) { return call.began > control.view.x.answered; });
    if (!is_from_later_revision(control)) {
      if (used) used_when_plain.insert(control.answer.body.type);
    } else if (used) {
      used_when_plain.erase(control.answer.body.type);
      out.add(control.view, held());
    } else if (had_use && used_when_plain.contains(control.answer.body.type)) {
      out.add(control.view,
              broken("the client used an earlier {}, and not this one, which only adds what a later revision might",
                     control.answer_in_words()));
    }
  }
}
const Checker CTL_5({.needs = calls}, check_ctl_5);

}  // namespace objwire::judge
