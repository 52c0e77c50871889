#include "vector/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "vector/vector.hpp"
#include "wire/text.hpp"

namespace objwire::vector {

Document::Document(std::string_view file, std::string_view text) : file_(file), text_(plain_text(file, text)) {
  using Event = nlohmann::json::parse_event_t;
  constexpr int deepest = 64;
  std::vector<std::set<std::string>> open;
  const auto check = [&](int depth, Event event, nlohmann::json& value) {
    if (depth > deepest) throw BrokenVector(file_ + ": it is nested too deeply");
    if (event == Event::object_start) open.emplace_back();
    if (event == Event::object_end) open.pop_back();
    if (event == Event::key && !open.back().insert(value.get<std::string>()).second) {
      throw BrokenVector(
          fmt::format("{}: one object has \"{}\" twice: remove one", file_, wire::printable(value.get<std::string>())));
    }
    return true;
  };
  try {
    root_ = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text_, check, true, true));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    const bool closes_early = what.find("unexpected '}'; expected string") != std::string_view::npos ||
                              what.find("unexpected ']'; expected '['") != std::string_view::npos;
    throw BrokenVector(fmt::format("{}: {}{}", file_, wire::printable(what.substr(what.find(' ') + 1), 240),
                                   closes_early ? " (JSON allows no comma after the last item)" : ""));
  }
}

std::string Document::place_of(const std::string& word) const {
  const std::string quoted = '"' + word + '"';
  const std::size_t at = text_.find(quoted);
  if (word.empty() || at == std::string::npos || at != text_.rfind(quoted)) return file_;
  return fmt::format("{}: line {}", file_, 1 + std::ranges::count(std::string_view(text_).substr(0, at), '\n'));
}

Reader Document::object() const { return {*this, *root_, ""}; }

std::vector<Reader> Document::objects(std::string_view what) const {
  if (!root_->is_array()) throw BrokenVector(fmt::format("{}: expected a list of {}s", file_, what));
  std::vector<Reader> readers;
  for (const auto& item : *root_) readers.emplace_back(*this, item, fmt::format("{} {}", what, readers.size() + 1));
  return readers;
}

Reader::Reader(const Document& document, const nlohmann::json& object, std::string path)
    : document_(&document), object_(&object), path_(std::move(path)) {
  if (!object.is_object()) fail("expected an object");
}

std::string Reader::place_of(const std::string& word) const {
  return document_->place_of(word) + (path_.empty() ? "" : ": " + path_);
}

std::string Reader::path_to(const std::string& field) const { return path_.empty() ? field : path_ + ", " + field; }

void Reader::fail(const std::string& problem, const std::string& word) const {
  throw BrokenVector(place_of(word) + ": " + problem);
}

bool Reader::has(const std::string& field) {
  known_.insert(field);
  return object_->contains(field);
}

const nlohmann::json& Reader::raw(const std::string& field) {
  require(field);
  return object_->at(field);
}

void Reader::require(const std::string& field) {
  if (has(field)) return;
  std::vector<std::string> unknown = fields();
  std::erase_if(unknown, [&](const std::string& name) { return known_.contains(name); });
  if (const auto slip = near_miss(field, unknown))
    fail(fmt::format("unknown field \"{}\"; did you mean \"{}\"?", wire::printable(*slip), field), *slip);
  fail(fmt::format("\"{}\" is missing", field));
}

void Reader::read(const std::string& field, bool& value) {
  if (!has(field)) return;
  if (!raw(field).is_boolean()) fail(fmt::format("\"{}\" must be true or false", field), field);
  value = raw(field).get<bool>();
}

void Reader::read(const std::string& field, std::string& value) {
  if (!has(field)) return;
  if (!raw(field).is_string()) fail(fmt::format("\"{}\" must be a string", field), field);
  value = raw(field).get<std::string>();
}

void Reader::read(const std::string& field, std::int64_t& value) {
  if (!has(field)) return;
  if (!raw(field).is_number_integer()) fail(fmt::format("\"{}\" must be a whole number", field), field);
  value = raw(field).get<std::int64_t>();
}

void Reader::read(const std::string& field, unsigned& value) {
  std::int64_t wide = value;
  read(field, wide);
  if (wide < 0 || wide > largest_count) fail(fmt::format("\"{}\" must be from 0 to {}", field, largest_count), field);
  value = static_cast<unsigned>(wide);
}

std::uint64_t Reader::size_of(const nlohmann::json& value, const std::string& field) const {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (const auto size = value.is_string() ? parse_size(value.get<std::string>()) : std::nullopt) return *size;
  fail(fmt::format("\"{}\" must be a size, such as 4096 or \"5MiB+1\"", field), field);
}

void Reader::read(const std::string& field, std::uint64_t& value) {
  if (has(field)) value = size_of(raw(field), field);
}

void Reader::read(const std::string& field, std::vector<std::uint64_t>& values) {
  if (!has(field)) return;
  if (!raw(field).is_array()) fail(fmt::format("\"{}\" must be a list of sizes", field), field);
  for (const auto& item : raw(field)) values.push_back(size_of(item, field));
}

void Reader::read(const std::string& field, std::vector<std::string>& values) {
  if (!has(field)) return;
  const nlohmann::json& list = raw(field);
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), [](auto& item) { return item.is_string(); })) {
    fail(fmt::format("\"{}\" must be a list of strings", field), field);
  }
  values = list.get<std::vector<std::string>>();
}

void Reader::read(const std::string& field, trace::Headers& headers) {
  if (!has(field)) return;
  Reader inner = object(field);
  for (const std::string& header : inner.fields()) {
    std::string value;
    inner.read(header, value);
    if ((header + value).find_first_of("\r\n") != std::string::npos) inner.fail("a header cannot hold a line break");
    headers.add(header, value);
  }
}

std::vector<std::string> Reader::words(const std::string& field, bool may_be_list) {
  std::vector<std::string> found;
  const auto add = [&](const nlohmann::json& value) {
    if (!value.is_string() && !value.is_number())
      fail(fmt::format("\"{}\" must be a string or a number{}", field, may_be_list ? ", or a list of them" : ""),
           field);
    found.push_back(value.is_string() ? value.get<std::string>() : value.dump());
  };
  const nlohmann::json& value = raw(field);
  if (may_be_list && value.is_array()) {
    for (const auto& item : value) add(item);
  } else {
    add(value);
  }
  return found;
}

std::size_t Reader::position(const std::string& field, const std::string& text,
                             const std::vector<std::string>& names) const {
  const auto found = std::ranges::find(names, text);
  if (found == names.end())
    fail(fmt::format("\"{}\" cannot be \"{}\"{}", field, wire::printable(text), suggestion(text, names)), text);
  return found - names.begin();
}

void Reader::choose(const std::string& field, std::string& value, const std::vector<std::string>& names) {
  read(field, value);
  if (has(field)) position(field, value, names);
}

Reader Reader::object(const std::string& field) { return {*document_, raw(field), path_to(field)}; }

std::vector<Reader> Reader::objects(const std::string& field) {
  std::vector<Reader> readers;
  if (!has(field)) return readers;
  if (!raw(field).is_array()) fail(fmt::format("\"{}\" must be a list", field), field);
  for (const auto& item : raw(field))
    readers.emplace_back(*document_, item, fmt::format("{}[{}]", path_to(field), readers.size()));
  return readers;
}

std::vector<std::string> Reader::fields() const {
  std::vector<std::string> names;
  for (const auto& item : object_->items()) names.push_back(item.key());
  return names;
}

std::string Reader::text() const { return object_->dump(); }

void Reader::finish() const {
  for (const std::string& field : fields()) {
    if (known_.contains(field)) continue;
    fail(fmt::format("unknown field \"{}\"{}", wire::printable(field),
                     suggestion(field, {known_.begin(), known_.end()})),
         field);
  }
}

}  // namespace objwire::vector
