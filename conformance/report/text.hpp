// Text that stays text, wherever it is shown and whoever wrote it.
#pragma once

#include <string>
#include <string_view>

namespace objwire::report {

/// Makes text safe for a terminal. Invalid UTF-8, and each control character except "\n", becomes an escape like \x1b.
std::string clean(std::string_view text);
/// Clean, and safe in an element or a quoted attribute of XML or HTML.
std::string markup_text(std::string_view text);
/// Clean, on one line, and safe in a paragraph, heading or table cell of Markdown.
std::string markdown_text(std::string_view text);

/// Breaks text into lines of at most 100 columns, each but the first indented by `indent`.
std::string wrap(std::string_view text, std::size_t indent);

}  // namespace objwire::report
