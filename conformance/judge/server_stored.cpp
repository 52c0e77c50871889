// What a server stored, as plain reads show it.
#include <algorithm>

#include "judge/extension_checks.hpp"

namespace objwire::judge {
namespace {

// Whether the runner kept the server from reading the whole window.
bool read_was_short(const Facts& facts, const View& put) {
  if (!put.x.window || put.window_size() == 0) return false;
  const bool tried = !put.accesses.empty() || !facts.trace.has_access_log;
  return tried && (!put.x.window->usable || facts.first_unmoved(put, put.window_size()));
}

// The token request that most plausibly left the key as the read found it.
const View* suspect(const Court& court, const View& read) {
  const View* found = nullptr;
  const auto weight = [&](const View& view) { return !view.by_rdma() || court.explained(view); };
  for (const View& view : court.facts.served) {
    const std::string& method = view.x.request.method;
    if ((!view.has_token() && !wire::has_guard(view.x.request)) || view.s3.key != read.s3.key ||
        view.x.sent > read.x.answered || method == "GET" || method == "HEAD") {
      continue;
    }
    const bool same_upload = found != nullptr && view.s3.operation == Operation::upload_part &&
                             found->s3.operation == Operation::upload_part;
    if (!same_upload || weight(view) >= weight(*found)) found = &view;
  }
  return found;
}

std::string_view rule_for(const Court& court, const View& put, const View& read, const Content& expected) {
  if (!put.s3.is_put()) return "OPS-2";
  if (const std::string_view rule = rule_against_storing(put); !rule.empty()) return rule;
  if (put.outcome == Outcome::declined) return "DEC-2";
  if (!put.ok() || read_was_short(court.facts, put)) return "ERR-4";
  if (court.history.contended(put.s3.key, put.x.sent, read.x.answered, &put) &&
      put.s3.operation == Operation::put_object) {
    return "CON-3";
  }
  if (read.ok() && court.history.origin(read.x.response->body, expected, read.s3.key, false) != nullptr) return "CON-1";
  return put.x.window && put.x.window->segments.size() > 1 ? "OWT-2" : "PLC-5";
}

void lay_blame(Court& court, const View& read, const Content& expected, const std::string& seen) {
  const View* put = suspect(court, read);
  if (put == nullptr) {
    court.judgement.lab_problem = fmt::format("plain S3 does not work as the suite needs. {}: {}", read.title(), seen);
    return;
  }
  const std::string_view rule = rule_for(court, *put, read, expected);
  const bool last_resort = rule == "PLC-5" || rule == "OWT-2";
  if (last_resort && court.explained(*put)) return;
  court.breach(rule, *put,
               fmt::format("{}the server answered with {}; afterwards {}",
                           read_was_short(court.facts, *put) ? "the window could not be read whole, and " : "",
                           put->answer(), seen));
}

void check_plain_read(Court& court, const View& read) {
  const auto selections = court.history.selections(read);
  if (!selections) return;
  const Content expected = selections->empty() ? Content() : selections->front().bytes();
  if (read.ok()) {
    const Content& body = read.x.response->body;
    if (std::ranges::any_of(*selections, [&](const Selection& s) { return s.bytes() == body; })) return;
    lay_blame(court, read, expected,
              selections->empty() ? fmt::format("an object of {} bytes exists, where none should", body.size())
                                  : "the object reads back wrong: " + describe_difference(body, expected));
  } else if (read.status() == 404 && read.x.step.empty()) {
    const auto visible = court.history.visible(read);
    if (std::ranges::none_of(visible, [](auto* v) { return v->state == Version::State::absent; })) {
      lay_blame(court, read, expected, "the object is gone");
    }
  }
}

// An upload whose parts were all acknowledged must complete, unless a later request spoiled one.
void check_completion(Court& court, const View& completion) {
  const auto fails_for_good = [](const View& view) {
    return view.status() == 500 ||
           (view.status() == 400 && wire::xml_value(view.x.response->body, "Code") == "InvalidPart");
  };
  const auto goes_otherwise = [&](const View& other) {
    return other.s3.operation == Operation::complete_upload && other.s3.query == completion.s3.query &&
           !fails_for_good(other);
  };
  if (std::ranges::any_of(court.facts.served, goes_otherwise)) return;
  const View* put = suspect(court, completion);
  if (put == nullptr || put->outcome == Outcome::ignored || court.facts.trace.judge_client) return;
  lay_blame(court, completion, {}, "the upload cannot be completed with the ETags of its acknowledged parts");
}

}  // namespace

void check_stored(Court& court) {
  for (const View& view : court.facts.served) {
    if (view.by_rdma() && view.s3.is_put() && view.x.window) {
      const auto gap = court.facts.first_unmoved(view, view.window_size());
      if (gap || (!view.x.window->usable && view.window_size() > 0 && !court.explained(view))) {
        court.breach("ERR-2", view,
                     fmt::format("the server answered with {}, but no successful READ fetched byte {}", view.answer(),
                                 gap.value_or(view.window_size() - 1)));
      }
    }
    if (view.has_token() || view.x.signing != Signing::valid) continue;
    // Some servers ignore a versionId. A twin is there to learn that.
    if (view.s3.is_get() && !(view.x.step == "twin" && view.s3.query.contains("versionId")))
      check_plain_read(court, view);
    if (view.s3.operation == Operation::complete_upload) check_completion(court, view);
  }
}

}  // namespace objwire::judge
