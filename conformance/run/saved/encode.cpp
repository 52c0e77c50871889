// Structs to the text of a file.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "run/saved/fields.hpp"
#include "trace/patterns.hpp"
#include "wire/text.hpp"

namespace objwire::saved {
namespace {

// Every string and every byte passes through here, so no field can be forgotten when secrets are masked.
class Encoder {
 public:
  using Json = nlohmann::json;

  explicit Encoder(Secrets secrets) : secrets_(std::move(secrets)) {}

  template <Struct T>
  std::string file(const char* format, const T& value) {
    learn(value);
    Json document = encode(value);
    document["format"] = format;
    document["version"] = format_version;
    document["written_by"] = "objwire " OBJWIRE_VERSION;
    return document.dump() + "\n";
  }

 private:
  // Finds the patterns and the credentials, which may be repeated anywhere else.
  template <class T>
  void learn([[maybe_unused]] const T& value) {
    if constexpr (std::same_as<T, trace::Content>) {
      patterns_.learn(value);
    } else if constexpr (std::same_as<T, trace::Headers>) {
      secrets_.add_from_headers(value);
    } else if constexpr (Struct<T>) {
      each_member<T>([&](const char*, auto member) { this->learn(value.*member); });
    } else if constexpr (Optional<T>) {
      if (value) learn(*value);
    } else if constexpr (Pair<T>) {
      learn(value.second);
    } else if constexpr (List<T>) {
      for (const auto& element : value) learn(element);
    }
  }

  Json encode(const std::string& text) {
    std::string safe = secrets_.masked(text);
    const bool is_ascii = std::ranges::all_of(safe, [](unsigned char c) { return c > 0 && c < 0x80; });
    return is_ascii ? Json(std::move(safe)) : Json{{"base64", wire::base64(safe)}};
  }

  Json encode(const trace::Content& content) {
    Json pieces = Json::array();
    const trace::Content compact = patterns_.compact(content);
    for (const trace::Content::Piece& piece : compact.pieces()) {
      Json& saved = pieces.emplace_back();
      if (piece.bytes) {
        saved["bytes"] = encode(piece.bytes->substr(piece.offset, piece.length));
      } else {
        saved[piece.poison ? "poison" : "payload"] = {piece.tag, piece.offset, piece.length};
      }
    }
    return pieces;
  }

  Json encode(const trace::Headers& headers) { return encode(headers.fields); }

  Json encode(const run::Skip& skip) {
    return {{"reason", encode(std::string(skip.what()))}, {"transient", skip.transient}};
  }

  template <class T>
  Json encode(const T& value) {
    if constexpr (Struct<T>) {
      return encode_struct(value);
    } else if constexpr (Enum<T>) {
      const char* text = boost::describe::enum_to_string(value, nullptr);
      if (text == nullptr) throw std::logic_error("run/saved/fields.hpp lacks a value of an enum");
      return text;
    } else if constexpr (Optional<T>) {
      return value ? encode(*value) : Json();
    } else if constexpr (Pair<T>) {
      return Json::array({encode(value.first), encode(value.second)});
    } else if constexpr (List<T>) {
      Json list = Json::array();
      for (const auto& element : value) list.push_back(encode(element));
      return list;
    } else {
      static_assert(std::is_arithmetic_v<T>, "list this type in run/saved/fields.hpp");
      return value;
    }
  }

  // Leaves out the members that have their defaults.
  template <class T>
  Json encode_struct(const T& value) {
    static const Json defaults = Encoder({}).encode_members(T{});
    Json object = encode_members(value);
    for (const auto& entry : defaults.items()) {
      if (object[entry.key()] == entry.value()) object.erase(entry.key());
    }
    return object;
  }

  template <class T>
  Json encode_members(const T& value) {
    Json object = Json::object();
    each_member<T>([&](const char* name, auto member) { object[name] = this->encode(value.*member); });
    return object;
  }

  Secrets secrets_;
  trace::PatternFinder patterns_;
};

}  // namespace

std::string to_text(const TraceFile& file, const Secrets& secrets) {
  return Encoder(secrets).file("objwire-trace", file);
}

std::string to_text(const RunFile& file, const Secrets& secrets) { return Encoder(secrets).file("objwire-run", file); }

}  // namespace objwire::saved
