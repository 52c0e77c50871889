#include "model/storage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"

namespace objwire::judge {
namespace {

bool may_write(const View& view) {
  const std::string& method = view.x.request.method;
  return (view.has_token() || has_guard(view)) && method != "GET" && method != "HEAD";
}

// The token request that most plausibly left the key as the read found it: the last, or of an upload's parts the last
// that did not go well.
const View* suspect(const Model& model, const View& read) {
  const View* found = nullptr;
  const auto went_badly = [&](const View& view) {
    return !view.is_consistent_success() || read_was_short(model.facts, view);
  };
  for (const View& view : model.facts.served) {
    if (!may_write(view) || view.s3.key != read.s3.key || view.x.sent > read.x.answered) continue;
    // A token on the end of an upload moves nothing, so a part that had one is the likelier cause.
    if (found != nullptr && found->s3.operation == Operation::upload_part &&
        view.s3.operation == Operation::complete_upload)
      continue;
    const bool same_upload = found != nullptr && view.s3.operation == Operation::upload_part &&
                             found->s3.operation == Operation::upload_part;
    if (!same_upload || went_badly(view) >= went_badly(*found)) found = &view;
  }
  return found;
}

void note_damage(const Model& model, Storage& storage, Damage damage) {
  const View& read = *damage.read;
  storage.wrong_reads.insert(&read);
  if (const View* put = suspect(model, read)) {
    storage.damaged.emplace(put, std::move(damage));
  } else {
    storage.plain_problem = fmt::format("plain S3 does not work as the suite needs. {}: {}", read.title(), damage.seen);
  }
}

void audit_read(const Model& model, Storage& storage, const View& read) {
  const auto selections = model.history.selections(read);
  if (!selections) return;
  const Content expected = selections->empty() ? Content() : selections->front().bytes();
  if (read.ok()) {
    const Content& body = read.x.response->body;
    if (selections->empty())
      return note_damage(
          model, storage,
          {&read, expected, fmt::format("an object of {} bytes exists, where none should", body.size())});
    if (std::ranges::none_of(*selections, [&](const Selection& s) { return s.bytes() == body; }))
      return note_damage(model, storage,
                         {&read, expected, "the object reads back wrong: " + describe_difference(body, expected)});
  } else if (read.status() == 404 && read.x.step.empty()) {
    const auto is_absent = [](const Version* version) { return version->state == Version::State::absent; };
    if (std::ranges::none_of(model.history.visible(read), is_absent))
      return note_damage(model, storage, {&read, expected, "the object is gone"});
  } else {
    return;
  }
  if (const View* put = suspect(model, read)) storage.verified.insert(put);
}

// An upload whose parts were all acknowledged must complete, unless a later request spoiled one.
void audit_completion(const Model& model, Storage& storage, const View& completion) {
  const auto fails_for_good = [](const View& view) {
    return view.status() == 500 ||
           (view.status() == 400 && wire::xml_value(view.x.response->body, "Code") == "InvalidPart");
  };
  const auto goes_otherwise = [&](const View& other) {
    return other.s3.operation == Operation::complete_upload && other.s3.query == completion.s3.query &&
           !fails_for_good(other);
  };
  if (std::ranges::any_of(model.facts.served, goes_otherwise)) return;
  // A part that was read whole may have replaced the acknowledged one, although its answer was lost.
  const auto may_have_replaced = [&](const View& part) {
    return part.s3.operation == Operation::upload_part && part.s3.key == completion.s3.key && !part.x.response &&
           !read_was_short(model.facts, part);
  };
  if (completion.status() == 400 && std::ranges::any_of(model.facts.served, may_have_replaced)) return;
  const View* put = suspect(model, completion);
  if (put == nullptr || put->outcome == Outcome::ignored || model.facts.trace.judge_client) return;
  note_damage(model, storage,
              {&completion, {}, "the upload cannot be completed with the ETags of its acknowledged parts"});
}

}  // namespace

bool read_was_short(const Facts& facts, const View& put) {
  if (!put.x.window || put.window_size() == 0) return false;
  const bool tried = !put.accesses.empty() || !facts.trace.has_access_log;
  return tried && (!put.x.window->usable || facts.first_unmoved(put, put.window_size()));
}

Storage audit_storage(const Model& model) {
  Storage storage;
  for (const View& view : model.facts.served) {
    if (view.has_token() || view.x.signing != Signing::valid) continue;
    // Some servers ignore a versionId. A twin is there to learn that.
    if (view.s3.is_get() && !(view.x.step == "twin" && view.s3.query.contains("versionId")))
      audit_read(model, storage, view);
    if (view.s3.operation == Operation::complete_upload) audit_completion(model, storage, view);
  }
  return storage;
}

}  // namespace objwire::judge
