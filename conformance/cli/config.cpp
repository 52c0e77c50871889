#include "cli/config.hpp"

#include <algorithm>
#include <set>

#include "vector/text_file.hpp"

namespace objwire::cli {

Configured apply_config(std::vector<std::string> words, const Vocabulary& vocabulary) {
  if (words.size() < 2 || !vocabulary.contains(words[1])) return {words};
  const auto& own = vocabulary.at(words[1]);
  std::string file;
  std::set<std::string> given;
  for (std::size_t at = 2; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (!word.starts_with("--")) continue;
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(2, equals - 2);
    given.insert(name);
    if (name == "config")
      file = equals != std::string::npos ? word.substr(equals + 1) : at + 1 < words.size() ? words[at + 1] : "";
  }
  if (file.empty()) return {words};
  // Either way of naming the server, or its dialect, replaces the other.
  if (given.contains("launch") || given.contains("endpoint")) given.insert({"launch", "endpoint"});
  // So does either way of naming the client.
  if (given.contains("adapter")) given.insert({"get", "put", "command-timeout"});
  if (given.contains("get") || given.contains("put")) given.insert("adapter");
  if (std::ranges::any_of(words, [](auto& word) { return word.starts_with("--endpoint"); }))
    given.insert({"setup", "server-log"});
  if (given.contains("dialect") || given.contains("token-header")) given.insert({"dialect", "token-header"});

  std::map<std::string, vector::OptionKind> all;
  for (const auto& entry : vocabulary) all.insert(entry.second.begin(), entry.second.end());
  Configured configured{words};
  for (const vector::Setting& setting : vector::parse_config(file, vector::read_file(file), all)) {
    if (!own.contains(setting.name) || given.contains(setting.name)) continue;
    const std::string flag = "--" + setting.name;
    configured.places[flag] = setting.place;
    for (const std::string& value : setting.values) {
      if (!value.empty()) configured.words.push_back(flag + "=" + value);
    }
  }
  return configured;
}

}  // namespace objwire::cli
