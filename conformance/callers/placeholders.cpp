#include "callers/placeholders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

namespace objwire::run {
namespace {

struct Placeholder {
  std::string_view text;
  const char* variable;
};

constexpr Placeholder endpoint_placeholder{"{endpoint}", "OBJWIRE_CALL_ENDPOINT"};
constexpr Placeholder bucket_placeholder{"{bucket}", "OBJWIRE_CALL_BUCKET"};
constexpr Placeholder key_placeholder{"{key}", "OBJWIRE_CALL_KEY"};
constexpr Placeholder file_placeholder{"{file}", "OBJWIRE_CALL_FILE"};
constexpr Placeholder placeholders[] = {endpoint_placeholder, bucket_placeholder, key_placeholder, file_placeholder};

// Follows the shell's quoting through a command.
class Quoting {
 public:
  // Passes the start of `rest`, and returns how many characters that was. No placeholder starts inside them.
  std::size_t advance(std::string_view rest) {
    const char next = rest.front();
    const bool starts_word = std::exchange(at_word_start_, false);
    if (awaits('\'')) {
      if (next == '\'') closers_.pop_back();
      return 1;
    }
    // An escaped character, and the start of a variable of the user's, such as ${key}.
    if (next == '\\' || rest.starts_with("${")) return 2;
    if (awaits(next)) {
      closers_.pop_back();
      return 1;
    }
    if (rest.starts_with("$(")) {
      closers_.push_back(')');
      return 2;
    }
    if (next == '`') closers_.push_back(next);
    if (awaits('"')) return 1;

    if (next == '#' && starts_word) return rest.find('\n');
    if (next == '\'' || next == '"') closers_.push_back(next);
    if (next == '(') closers_.push_back(')');
    has_here_document_ = has_here_document_ || rest.starts_with("<<");
    at_word_start_ = std::string_view(" \t\n;&|(").find(next) != std::string_view::npos;
    return 1;
  }

  // Passes a placeholder, and returns the text that gives the variable's value there, within the same word.
  std::string refer_to(std::string_view variable) {
    at_word_start_ = false;
    const std::string reference = fmt::format("${{{}}}", variable);
    if (awaits('"')) return reference;
    const std::string quoted = '"' + reference + '"';
    return awaits('\'') ? '\'' + quoted + '\'' : quoted;
  }

  // The character that would close the innermost quote or bracket; 0 if none is open.
  char closer() const { return closers_.empty() ? '\0' : closers_.back(); }
  bool has_here_document() const { return has_here_document_; }

 private:
  bool awaits(char character) const { return !closers_.empty() && closers_.back() == character; }

  std::vector<char> closers_;
  bool at_word_start_ = true;
  bool has_here_document_ = false;
};

}  // namespace

std::string with_variables(std::string_view command, std::string_view name) {
  std::string script;
  std::set<std::string_view> used;
  Quoting quoting;
  while (!command.empty()) {
    const auto* found = std::ranges::find_if(placeholders, [&](auto& one) { return command.starts_with(one.text); });
    if (found != std::end(placeholders)) {
      script += quoting.refer_to(found->variable);
      used.insert(found->text);
      command.remove_prefix(found->text.size());
    } else {
      const std::string_view passed = command.substr(0, quoting.advance(command));
      script += passed;
      command.remove_prefix(passed.size());
    }
  }
  // Its text follows other rules of quoting, so a value could arrive changed.
  if (quoting.has_here_document())
    throw io::Error(fmt::format("{} cannot have a here-document (<<): move it into a script", name));
  if (quoting.closer() != '\0') throw io::Error(fmt::format("{} lacks a closing {}", name, quoting.closer()));

  std::vector<std::string_view> missing;
  for (const Placeholder& placeholder : placeholders) {
    if (!used.contains(placeholder.text)) missing.push_back(placeholder.text);
  }
  if (missing.empty()) return script;
  throw io::Error(fmt::format("{} lacks {}: it must contain {{endpoint}}, {{bucket}}, {{key}} and {{file}}", name,
                              fmt::join(missing, " and ")));
}

io::Environment placeholder_variables(const std::string& endpoint, const std::string& bucket, const std::string& key,
                                      const std::string& file) {
  return {{endpoint_placeholder.variable, endpoint},
          {bucket_placeholder.variable, bucket},
          {key_placeholder.variable, key},
          {file_placeholder.variable, file}};
}

}  // namespace objwire::run
