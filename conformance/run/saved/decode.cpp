// The text of a file to structs. The file may come from anyone, so everything has a limit.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "run/saved/fields.hpp"
#include "run/saved/validate.hpp"
#include "wire/text.hpp"

namespace objwire::saved {
namespace {

constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t most_values = 4'000'000;
constexpr std::uint64_t most_struct_bytes = 256 << 20;
// A pattern takes a few bytes in a file, but the judge may compute all of it.
constexpr std::uint64_t largest_payload = 256 << 20;
constexpr std::uint64_t largest_slow_payload = 16ULL << 30;
constexpr std::uint64_t largest_payloads_in_a_trace = 64;

// A map's element has a constant key, which cannot be read into.
template <class T>
struct Mutable {
  using Type = T;
};
template <class Key, class Value>
struct Mutable<std::pair<const Key, Value>> {
  using Type = std::pair<Key, Value>;
};

class Decoder {
 public:
  using Json = nlohmann::json;

  Decoder(std::string_view name, bool slow) : name_(name), slow_(slow) {}

  template <Struct T>
  T file(const std::string& format, std::string_view text) {
    check_shape(text);
    Json document;
    try {
      document = Json::parse(text);
    } catch (const Json::exception& error) {
      fail("it is damaged or cut short: " + wire::printable(error.what()));
    }
    if (!document.is_object() || document["format"] != format) fail("it is not in the format " + format);
    unsigned version = 0;
    decode_at("version", document["version"], version);
    if (version != format_version) {
      fail(fmt::format("it has version {} of the format, and this objwire reads version {}: use the one that wrote it",
                       version, format_version));
    }
    for (const char* field : {"format", "version", "written_by"}) document.erase(field);
    T value;
    decode(document, value);
    if (const auto problem = problem_in(value)) fail(*problem);
    return value;
  }

 private:
  [[noreturn]] void fail(const std::string& what) const {
    throw BadFile(fmt::format("{}: {}{}{}", name_, fmt::join(path_, "."), path_.empty() ? "" : ": ", what));
  }

  void expect(bool condition, const char* what) const {
    if (!condition) fail(std::string("expected ") + what);
  }

  // Bounds the parser's memory before it runs.
  void check_shape(std::string_view text) const {
    std::size_t depth = 0;
    std::size_t values = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const char c = text[at];
      if (c == '"') in_string = !in_string;
      if (c == '\\') ++at;
      if (in_string) continue;
      const bool opens = c == '[' || c == '{';
      if (opens && ++depth > deepest_nesting) fail(fmt::format("it is nested more than {} deep", deepest_nesting));
      if ((c == ']' || c == '}') && depth > 0) --depth;
      if ((opens || c == ',') && ++values > most_values) fail(fmt::format("it has more than {} values", most_values));
    }
  }

  template <class T>
  void decode_at(std::string place, const Json& json, T& value) {
    path_.push_back(std::move(place));
    decode(json, value);
    path_.pop_back();
  }

  void decode(const Json& json, bool& value) {
    expect(json.is_boolean(), "true or false");
    value = json.get<bool>();
  }

  void decode(const Json& json, double& value) {
    expect(json.is_number(), "a number");
    value = json.get<double>();
  }

  void decode(const Json& json, std::string& text) {
    if (json.is_string()) {
      text = json.get<std::string>();
      return;
    }
    expect(json.contains("base64") && json.at("base64").is_string(), "a string");
    const auto bytes = wire::from_base64(json.at("base64").get_ref<const std::string&>());
    if (!bytes) fail("expected base64");
    text = *bytes;
  }

  void decode(const Json& json, trace::Headers& headers) { decode(json, headers.fields); }

  void decode(const Json& json, std::optional<run::Skip>& skip) {
    if (json.is_null()) return;
    expect(json.contains("reason") && json.contains("transient"), "\"reason\" and \"transient\"");
    std::string reason;
    bool transient = false;
    decode_at("reason", json.at("reason"), reason);
    decode_at("transient", json.at("transient"), transient);
    skip.emplace(reason, transient);
  }

  trace::Content decode_piece(const Json& json) {
    expect(json.is_object() && json.size() == 1, "a piece with one field");
    const std::string kind = json.begin().key();
    if (kind == "bytes") {
      std::string bytes;
      decode_at(kind, json.front(), bytes);
      return trace::Content(std::move(bytes));
    }
    expect(kind == "payload" || kind == "poison", "\"bytes\", \"payload\" or \"poison\"");
    std::vector<std::uint64_t> numbers;
    decode_at(kind, json.front(), numbers);
    expect(numbers.size() == 3 && numbers[2] <= UINT64_MAX - numbers[1], "a tag, an offset and a length");
    return trace::Content::pattern(numbers[0], kind == "poison", numbers[1], numbers[2]);
  }

  void decode(const Json& json, trace::Content& content) {
    expect(json.is_array(), "a list of pieces");
    const std::uint64_t largest = slow_ ? largest_slow_payload : largest_payload;
    const char* advice = slow_ ? "" : ": if you trust the file, give --slow";
    for (const Json& saved : json) {
      const trace::Content piece = decode_piece(saved);
      if (piece.size() > largest - content.size())
        fail(fmt::format("it stands for more than {} MiB{}", largest >> 20, advice));
      content.append(piece);
    }
    payload_bytes_ += content.size();
    if (const std::uint64_t most = largest * largest_payloads_in_a_trace; payload_bytes_ > most)
      fail(fmt::format("the payloads stand for more than {} GiB in all{}", most >> 30, advice));
  }

  template <class T>
  void decode(const Json& json, T& value) {
    if constexpr (Struct<T>) {
      decode_struct(json, value);
    } else if constexpr (Enum<T>) {
      expect(json.is_string(), "a name");
      const auto& text = json.get_ref<const std::string&>();
      if (!boost::describe::enum_from_string(text.c_str(), value)) fail_as_unknown("name", text);
    } else if constexpr (Optional<T>) {
      value.reset();
      if (!json.is_null()) decode(json, value.emplace(typename T::value_type{}));
    } else if constexpr (Pair<T>) {
      expect(json.is_array() && json.size() == 2, "a list of two");
      decode(json.front(), value.first);
      decode(json.back(), value.second);
    } else if constexpr (List<T>) {
      decode_list(json, value);
    } else {
      expect(json.is_number_integer(), "a whole number");
      const bool fits = json.is_number_unsigned() ? std::in_range<T>(json.get<std::uint64_t>())
                                                  : std::in_range<T>(json.get<std::int64_t>());
      if (!fits) fail(json.dump() + " is out of range");
      value = json.get<T>();
    }
  }

  template <class T>
  void decode_list(const Json& json, T& list) {
    using Element = typename Mutable<typename T::value_type>::Type;
    expect(json.is_array(), "a list");
    struct_bytes_ += json.size() * sizeof(Element);
    if (struct_bytes_ > most_struct_bytes) fail("the file has too many entries");
    list.clear();
    for (std::size_t index = 0; index < json.size(); ++index) {
      Element element{};
      decode_at(std::to_string(index), json[index], element);
      list.insert(list.end(), std::move(element));
    }
  }

  template <class T>
  void decode_struct(const Json& json, T& value) {
    expect(json.is_object(), "an object");
    for (const auto& entry : json.items()) {
      bool known = false;
      each_member<T>([&](const char* name, auto member) {
        if (entry.key() != name) return;
        known = true;
        this->decode_at(name, entry.value(), value.*member);
      });
      // Ignoring an unknown field could change a verdict.
      if (!known) fail_as_unknown("field", entry.key());
    }
  }

  [[noreturn]] void fail_as_unknown(const char* kind, const std::string& text) const {
    fail(fmt::format("the {} \"{}\" is unknown: the file is damaged, or a newer objwire wrote it", kind,
                     wire::printable(text, 60)));
  }

  std::string_view name_;
  bool slow_;
  std::vector<std::string> path_;
  std::uint64_t struct_bytes_ = 0;
  std::uint64_t payload_bytes_ = 0;
};

}  // namespace

TraceFile parse_trace(std::string_view name, std::string_view text, bool slow) {
  return Decoder(name, slow).file<TraceFile>("objwire-trace", text);
}

RunFile parse_run(std::string_view name, std::string_view text) {
  return Decoder(name, false).file<RunFile>("objwire-run", text);
}

}  // namespace objwire::saved
