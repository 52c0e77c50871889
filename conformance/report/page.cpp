#include "report/page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/text.hpp"
#include "wire/digest.hpp"
#include "wire/resources.hpp"
#include "wire/text.hpp"

namespace objwire::report {

std::string page(const Banner& banner, const std::string& body) {
  const std::string script(wire::resource("conformance/report/page.js"));
  const std::string scope = banner.scope.empty() ? "" : "<p class=\"scope\">" + markup_text(banner.scope) + "</p>\n";
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{headline}: objwire {command}</title>
<style>
{}</style>
</head>
<body>
<header class="{}"><div>
<p class="brand"><b>objwire</b> {command}</p>
<h1>{headline} <span>{}</span></h1>
{}{}</div></header>
<main>
{}</main>
<footer>objwire {} is independent of NVIDIA, xio-sig and SNIA, and certifies nothing in their name.</footer>
<script>{}</script>
</body>
</html>
)",
      wire::base64(wire::digest("sha256", trace::Content(script))), wire::resource("conformance/report/page.css"),
      banner.tone, markup_text(banner.detail), scope, fact_list(banner.facts), body, OBJWIRE_VERSION, script,
      fmt::arg("headline", markup_text(banner.headline)), fmt::arg("command", markup_text(banner.command)));
}

std::string fact_list(const Facts& facts) {
  std::string list;
  for (const auto& [label, value] : facts) {
    if (!value.empty()) list += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", label, markup_text(value));
  }
  return "<dl>\n" + list + "</dl>\n";
}

std::string badge(std::string_view tone, std::string_view label) {
  return fmt::format(R"(<span class="badge {}">{}</span>)", tone, markup_text(label));
}

// A grid with two columns for each party, whose lifeline runs between them. So text wraps, as it would not in SVG.
std::string sequence_diagram(const std::vector<run::Moment>& timeline) {
  using Kind = run::Moment::Kind;
  if (timeline.empty()) return "";
  std::vector<std::string_view> parties{"caller", "client", "proxy", "server", "memory"};
  std::erase_if(parties, [&](std::string_view party) {
    return std::ranges::none_of(timeline, [&](auto& moment) { return moment.from == party || moment.to == party; });
  });
  const auto line_of = [&](std::string_view party) {
    return 2 * (std::ranges::find(parties, party) - parties.begin()) + 2;
  };

  std::string cells;
  for (const std::string_view party : parties) {
    cells += fmt::format(R"(<i style="grid-area:1/{}/{}/span 2"></i><b style="grid-area:1/{}/2/span 2">{}</b>)",
                         line_of(party) - 1, timeline.size() + 3, line_of(party) - 1,
                         party == "memory" ? "client&#39;s memory" : party);
  }
  std::size_t row = 1;
  for (const run::Moment& moment : timeline) {
    std::string look = "aside";
    std::string columns = "1/-1";
    std::string parties_named;
    if (!moment.to.empty()) {
      const auto [left, right] = std::minmax({line_of(moment.from), line_of(moment.to)});
      look = fmt::format("arrow {} {}", left == line_of(moment.from) ? "right" : "left",
                         moment.kind == Kind::transfer   ? "rdma"
                         : moment.kind == Kind::response ? "answer"
                                                         : "ask");
      columns = fmt::format("{}/{}", left, right);
      parties_named = fmt::format(R"( title="{} to {}")", moment.from, moment.to);
    } else if (std::ranges::count(parties, moment.from) > 0) {
      look = "note";
      columns = fmt::format("{}/span 2", line_of(moment.from) - 1);
    }
    if (!moment.decides.empty()) look += " deciding";
    std::string words;
    for (const std::string_view line : wire::split(moment.text, '\n'))
      words += words.empty() ? markup_text(line) : "<code>" + markup_text(line) + "</code>";
    cells += fmt::format("\n<p class=\"{}\" style=\"grid-row:{};grid-column:{}\"{}>{}</p>", look, ++row, columns,
                         parties_named, words);
  }
  return fmt::format(
      "<div class=\"scroll\"><figure class=\"sequence\" aria-label=\"Sequence diagram\" style=\"--columns:{}\">{}"
      "</figure></div>\n",
      std::max<std::size_t>(2, 2 * parties.size()), cells);
}

}  // namespace objwire::report
