// Reads one JSON object strictly, and says where a mistake is.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/message.hpp"
#include "vector/text_file.hpp"

namespace objwire::vector {

class Reader;

/// The most that a field of type `unsigned` may hold.
inline constexpr std::int64_t largest_count = 100000;

/// A JSON file as people write it: it may have a byte order mark and comments. It must outlive its readers.
class Document {
 public:
  Document(std::string_view file, std::string_view text);

  /// The file as one object, or as a list of objects that are each called `what`.
  Reader object() const;
  std::vector<Reader> objects(std::string_view what) const;
  /// The file's name, with the line of a name or string that it has only once.
  std::string place_of(const std::string& word) const;

 private:
  std::string file_;
  std::string text_;
  std::shared_ptr<const nlohmann::json> root_;
};

/// Each `read` leaves its destination alone if the field is absent. Mistakes throw BrokenVector.
class Reader {
 public:
  Reader(const Document& document, const nlohmann::json& object, std::string path);

  bool has(const std::string& field);
  const nlohmann::json& raw(const std::string& field);
  void require(const std::string& field);

  void read(const std::string& field, bool& value);
  void read(const std::string& field, std::string& value);
  void read(const std::string& field, std::int64_t& value);
  void read(const std::string& field, unsigned& value);
  /// A number, or text such as "5MiB+1" or "0xffff0000".
  void read(const std::string& field, std::uint64_t& value);
  void read(const std::string& field, std::vector<std::uint64_t>& values);
  void read(const std::string& field, std::vector<std::string>& values);
  void read(const std::string& field, trace::Headers& headers);
  template <class T>
  void read(const std::string& field, std::optional<T>& value) {
    if (has(field)) read(field, value.emplace());
  }

  /// A string or number as text; or each of a list of them.
  std::vector<std::string> words(const std::string& field, bool may_be_list);

  void choose(const std::string& field, std::string& value, const std::vector<std::string>& names);
  /// The position of the field's text among `names`.
  std::size_t position(const std::string& field, const std::string& text, const std::vector<std::string>& names) const;

  Reader object(const std::string& field);
  std::vector<Reader> objects(const std::string& field);
  std::vector<std::string> fields() const;
  /// The whole object, as JSON.
  std::string text() const;

  /// Rejects any field that nothing has asked for.
  void finish() const;
  /// `word` is the name or string at fault.
  [[noreturn]] void fail(const std::string& problem, const std::string& word = "") const;
  std::string place_of(const std::string& word) const;
  void rename(std::string path) { path_ = std::move(path); }

 private:
  std::uint64_t size_of(const nlohmann::json& value, const std::string& field) const;
  std::string path_to(const std::string& field) const;

  const Document* document_;
  const nlohmann::json* object_;
  std::string path_;
  std::set<std::string> known_;
};

}  // namespace objwire::vector
