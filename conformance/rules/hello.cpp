// The rules of spec/hello.md: sessions.
#include "model/client_reads.hpp"
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

constexpr std::size_t most_attempts = 8;

std::optional<std::string> flaw_in_lists(const control::WelcomeT& welcome) {
  const auto named = [&](const char* feature) { return std::ranges::count(welcome.features, feature) > 0; };
  if (!named("hello")) return "its features lack hello";
  for (const char* feature : {"rc", "fence", "batch", "queue"}) {
    if (named(feature) && !named("token")) return fmt::format("it names {} without token", feature);
  }
  if (named("rc") != (std::ranges::count(welcome.transports, "rc") > 0)) return "only one of its lists names rc";
  if (named("rc") && welcome.limits->max_connections == 0) return "it offers rc, and no connection";
  if (named("queue") && welcome.limits->max_queues == 0) return "it offers queue, with a max_queues of 0";
  return std::nullopt;
}

// What a request uses: its session, a feature, and perhaps a transport.
struct Use {
  std::string session;
  std::string_view feature;
  const char* transport = nullptr;
};

std::vector<Use> uses_of(const View& request) {
  std::vector<Use> uses;
  if (request.s3.operation == Operation::control && request.x.request.method == "POST") {
    if (const Control control(request); !control.session().empty())
      uses.push_back({control.session(), control.feature()});
  }
  const wire::Token* token = request.reading || request.s3.is_transfer() ? ow1_of(request) : nullptr;
  if (token != nullptr) uses.push_back({token->session, "token", token->dc ? "dc" : "rc"});
  return uses;
}

// How many object requests the calls that ran beside this one made, itself included.
std::size_t object_requests(const Facts& facts, const CallView& call) {
  std::size_t count = 0;
  for (const CallView& other : facts.calls) {
    if (other.call.ended < call.call.began || call.call.ended < other.call.began) continue;
    std::set<std::string> distinct;
    for (const View* view : other.transfers)
      distinct.insert(view->x.request.target + view->asked_with("range").value_or(""));
    count += std::max<std::size_t>(distinct.size(), std::max<std::size_t>(other.call.reads.size(), 1));
  }
  return count;
}

// The most ow1 tokens that the call sent for one request of its own.
std::size_t most_tokens(const Model& model, const CallView& call) {
  const auto runs_beside = [&](const CallView& other) {
    return &other != &call && other.call.kind == call.call.kind && other.call.began < call.call.ended &&
           call.call.began < other.call.ended;
  };
  std::map<std::string, std::size_t> counts;
  std::size_t most = 0;
  for (const View* request : call.transfers) {
    const auto shares_it = [&](const CallView& other) {
      return &other != &call && std::ranges::count(other.transfers, request) > 0;
    };
    if (request->token.is_ow1() && std::ranges::none_of(model.facts.calls, shares_it))
      most = std::max(most, ++counts[request->x.request.target + request->asked_with("range").value_or("")]);
  }
  const bool offers_reads =
      call.call.kind == trace::Call::Kind::read_batch || call.call.kind == trace::Call::Kind::open_queue;
  if (!offers_reads || std::ranges::any_of(model.facts.calls, runs_beside)) return most;
  // The requests of a split call start at different bytes of the buffer.
  for (const Control* request : requests_of(model, call.call)) {
    const auto* batch = request->request.body.AsReadBatch();
    const trace::Read first = batch != nullptr ? wire::from_message(batch->reads.front()) : trace::Read{};
    most = std::max(
        most, ++counts[fmt::format("{} {} {}", first.offset, first.at, batch != nullptr ? batch->reads.size() : 0)]);
  }
  return most;
}

}  // namespace

static Ruling check_hel_1(const Model& model, const Control& control) {
  if (!control.is_hello() || !was_considered(control) || due_refusal(model, control) ||
      control.error() == ErrorCode::busy)
    return no_occasion();
  if (control.welcome() == nullptr) return wrong_answer(control, "needs a valid Welcome with one of its versions");
  const auto flaw = flaw_in_lists(*control.welcome());
  return flaw ? broken("the Welcome is wrong: {}", *flaw).shown_at(control.view.x.answered) : held();
}
const Checker HEL_1({.needs = http, .yields_to = {&CTL_3}}, check_hel_1);

static Ruling check_hel_2(const Model& model, const View& request) {
  Ruling ruling;
  for (const Use& use : uses_of(request)) {
    const Control* opening = model.asked.opening(use.session);
    // Without an adapter, the client can be older than the trace.
    if (opening == nullptr && !model.has(calls)) return no_evidence();
    if (opening == nullptr || !wire::offers_feature(*opening->welcome(), use.feature))
      return broken("it uses the feature {}, which no Welcome had offered for its session", use.feature);
    if (use.transport != nullptr && !wire::offers_transport(*opening->welcome(), use.transport))
      return broken("the token names the transport {}, which was not offered", use.transport)
          .shown_at(opening->view.x.answered);
    ruling = held();
  }
  return ruling;
}
const Checker HEL_2({.needs = http}, check_hel_2);

static Ruling check_hel_3(const Model& model, const CallView& call) {
  if (call.call.cut_off || !call.call.result || !call.call.objects.empty() || model.declares("transport:rc"))
    return no_occasion();
  for (const Control* hello : model.asked.during(call.call)) {
    if (!hello->is_hello() || hello->welcome() != nullptr || is_passing_failure(hello->view)) continue;
    if (!call.requests.empty() || call.call.completed()) return held();
    return broken("Hello got {}; the client sent no request, and reported {}", hello->answer_in_words(), call.report())
        .shown_at(hello->view.x.answered);
  }
  return no_occasion();
}
const Checker HEL_3({.needs = calls}, check_hel_3);

static Ruling check_hel_4(const Model& model, const Control& control) {
  constexpr std::ptrdiff_t grace = 3;
  if (!control.is_hello() || !is_passing_failure(control.view)) return no_occasion();
  const auto& controls = model.asked.controls;
  if (std::ranges::any_of(
          controls, [&](const Control& later) { return later.is_hello() && later.view.x.sent > control.view.x.sent; }))
    return held();
  const auto later_calls = std::ranges::count_if(model.facts.calls, [&](const CallView& call) {
    return call.call.began > control.view.x.sent && !call.transfers.empty();
  });
  if (later_calls < grace || std::ranges::any_of(controls, &Control::welcome)) return no_occasion();
  return broken("Hello got {}, and {} later calls sent no other", control.answer_in_words(), later_calls);
}
const Checker HEL_4({.needs = calls}, check_hel_4);

static Ruling check_hel_5(const Model& model, const Control& control) {
  if (control.welcome() == nullptr || !was_considered(control)) return no_occasion();
  const Control* first = model.served.opening(control.welcome()->session);
  if (first != &control)
    return broken("the server had issued this Welcome's session name before").shown_at(first->view.x.answered);
  return held_if(std::ranges::count_if(model.served.controls, &Control::welcome) > 1);
}
const Checker HEL_5({.needs = http, .needs_to_hold = whole_case, .yields_to = {&HEL_1}}, check_hel_5);

static void check_hel_6(const Model& model, Rulings& out) {
  for (const Control& control : model.served.controls) {
    if (!was_considered(control) || control.session().empty() || due_refusal(model, control)) continue;
    if (!session_is_closed(model.facts, model.served, control.view, control.session())) continue;
    const bool refused =
        is_refused_with(control, ErrorCode::unknown_session) || control.error() == ErrorCode::unsupported;
    out.add(control.view, refused ? held() : wrong_answer(control, "names a session that is not open"));
  }
  for (const auto& [request, admission] : model.admissions) {
    if (typed_error_of(*request) == ErrorCode::unknown_session)
      out.add(*request, must_leave_right_object(model, *request));
    if (admission.due != ErrorCode::unknown_session) continue;
    out.add(*request, either(must_not_admit(model, *request, admission), must_give_typed_error(*request, admission)));
  }
}
const Checker HEL_6({.needs = http, .needs_to_hold = whole_case}, check_hel_6);

static Ruling check_hel_7(const Model& model, const View& request) {
  const std::vector<Use> uses = uses_of(request);
  const Control* opening = uses.empty() ? nullptr : model.asked.opening(uses.front().session);
  if (opening == nullptr) return no_occasion();
  if (instance_asked_of(request) == opening->welcome()->instance) return held();
  return broken("it does not name the session's instance in {}", wire::instance_header);
}
const Checker HEL_7({.needs = http, .yields_to = {&HEL_2}}, check_hel_7);

static Ruling check_hel_8(const Model& model, const CallView& call) {
  return must_try_again(model, call, ErrorCode::unknown_session);
}
const Checker HEL_8({.needs = calls}, check_hel_8);

static Ruling check_hel_9(const Model& model, const CallView& call) {
  const std::size_t tokens = most_tokens(model, call);
  if (tokens > most_attempts) return broken("it sent more than {} ow1 tokens for one request", most_attempts);
  bool tried_again = tokens > 1;
  const auto controls = model.asked.during(call.call);
  for (const control::Body type : {control::Body::Hello, control::Body::Connect}) {
    const std::size_t count =
        std::ranges::count(controls, type, [](const Control* control) { return control->request.body.type; });
    if (count > most_attempts && count > most_attempts * object_requests(model.facts, call))
      return broken("it sent {} {} requests", count, EnumNameBody(type));
    tried_again = tried_again || count > 1;
  }
  return held_if(tried_again);
}
const Checker HEL_9({.needs = calls}, check_hel_9);

}  // namespace objwire::judge
