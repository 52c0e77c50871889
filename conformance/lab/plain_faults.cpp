#include "lab/plain_faults.hpp"

#include <algorithm>
#include <future>

#include "lab/lab.hpp"
#include "wire/s3.hpp"

namespace objwire::run {
namespace {

using trace::Content;

constexpr std::uint64_t racing_size = 100'000;
constexpr std::uint64_t cut_size = 2 << 20;
constexpr int race_ms = 3000;
constexpr int racers = 4;  // A race has this many writers, and as many readers.

struct Version {
  std::string etag;
  Content bytes;
};

trace::Response must_ask(Lab& lab, const trace::Request& request) {
  trace::Response response = lab.ask(request);
  if (!response.ok()) throw io::Error("the server refused a plain request");
  return response;
}

Version write_version(Lab& lab, const std::string& target, const Content& bytes) {
  return {must_ask(lab, {"PUT", target, {}, bytes}).headers.get("etag").value_or(""), bytes};
}

// A server may refuse a request that loses a race, and only an answer with the wrong bytes is a fault.
std::vector<Version> race(Lab& lab, const std::string& target, std::optional<std::uint64_t> first_tag) {
  std::vector<Version> versions;
  for (std::uint64_t turn = 0; turn < 5; ++turn) {
    const Content bytes = first_tag ? Content::payload(*first_tag + turn, racing_size) : Content();
    const trace::Response response = lab.ask({first_tag ? "PUT" : "GET", target, {}, bytes});
    if (first_tag || response.ok())
      versions.push_back({response.headers.get("etag").value_or(""), first_tag ? bytes : response.body});
  }
  return versions;
}

bool mixes_versions(Lab& lab, const std::string& target) {
  std::vector<Version> written{write_version(lab, target, Content::payload(1, racing_size))};
  const auto is_mixed = [&](const Version& read) {
    const auto has_bytes = [&](const Version& version) { return version.bytes == read.bytes; };
    const auto has_etag = [&](const Version& version) { return !read.etag.empty() && version.etag == read.etag; };
    const auto own = std::ranges::find_if(written, has_bytes);
    return own == written.end() || (!has_etag(*own) && std::ranges::any_of(written, has_etag));
  };
  std::uint64_t tag = 1;
  for (const auto end = io::after(lab.scaled(race_ms)); io::Clock::now() < end;) {
    std::vector<std::future<std::vector<Version>>> writers;
    std::vector<std::future<std::vector<Version>>> readers;
    for (int racer = 0; racer < racers; ++racer) {
      writers.push_back(std::async(std::launch::async, race, std::ref(lab), target, tag += 8));
      readers.push_back(std::async(std::launch::async, race, std::ref(lab), target, std::nullopt));
    }
    for (auto& writer : writers) std::ranges::move(writer.get(), std::back_inserter(written));
    for (auto& reader : readers) {
      if (std::ranges::any_of(reader.get(), is_mixed)) return true;
    }
  }
  return false;
}

// The pauses let the server start on the body, and then notice that the rest will not come.
void send_half_a_body(Lab& lab, const std::string& target) {
  const trace::Request request{
      "PUT", target, {{{"Content-Length", std::to_string(cut_size)}}}, Content::payload(2, cut_size / 2)};
  io::HttpConnection connection(io::Socket::connect(*lab.endpoint, lab.answer_deadline()));
  connection.send(lab.outgoing(request), lab.answer_deadline());
  io::pause_for(lab.scaled(300));
  connection.socket().shut_down();
  io::pause_for(lab.scaled(300));
}

bool is_lost(Lab& lab, const std::string& target, const Content& bytes) {
  const trace::Response response = lab.ask({"GET", target});
  return response.status == 404 || (response.ok() && response.body != bytes);
}

bool cut_put_damages(Lab& lab, const std::string& target) {
  const Version old = write_version(lab, target, Content::payload(1, cut_size));
  send_half_a_body(lab, target);
  return is_lost(lab, target, old.bytes);
}

bool cut_part_damages(Lab& lab, const std::string& key) {
  const auto target = [&](const std::map<std::string, std::string>& query) {
    return wire::make_target(lab.bucket, key, query);
  };
  const std::string upload = wire::xml_value(must_ask(lab, {"POST", target({{"uploads", ""}})}).body, "UploadId");
  const std::string part = target({{"partNumber", "1"}, {"uploadId", upload}});
  const Version good = write_version(lab, part, Content::payload(1, cut_size));
  send_half_a_body(lab, part);
  const trace::Response completion =
      lab.ask({"POST", target({{"uploadId", upload}}), {}, wire::format_completion({{1, good.etag}})});
  lab.ask({"DELETE", target({{"uploadId", upload}})});
  return completion.status != 503 && (!completion.ok() || is_lost(lab, target({}), good.bytes));
}

}  // namespace

trace::PlainFaults find_plain_faults(Lab& lab) {
  const auto shows = [&](bool (*probe)(Lab&, const std::string&), const std::string& where) {
    try {
      return probe(lab, where);
    } catch (const io::Error&) {
      return false;
    }
  };
  const std::string key = lab.prefix + "/plain-";
  return {.mixes_versions = shows(mixes_versions, wire::make_target(lab.bucket, key + "race")),
          .cut_put_damages = shows(cut_put_damages, wire::make_target(lab.bucket, key + "cut")),
          .cut_part_damages = shows(cut_part_damages, key + "cut-part")};
}

}  // namespace objwire::run
