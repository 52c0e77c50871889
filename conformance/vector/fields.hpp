// How a part of the vector format declares its fields. The parser, the JSON Schema and the tables in
// vectors/README.md all work from these declarations.
#pragma once

#include <deque>
#include <functional>

#include "vector/reader.hpp"
#include "vector/vector.hpp"

namespace objwire::vector {

/// The largest payload that the suite can hold.
inline constexpr std::uint64_t largest_payload = 6ULL << 30;

/// The vectors that may use a field or a verb.
enum class Roles { all, server, client, client_and_pair };
bool includes(Roles roles, Role role);

/// What the parser knows of the vector that it is in.
struct Scope {
  Role role = Role::server;
  std::vector<std::string> labels;  // The labels of the steps so far.
  bool inside_together = false;
};

class Fields;
using Declare = std::function<void(Fields&)>;
using Names = std::vector<std::string>;
/// Works on the JSON object that holds a field. It reports a mistake with Reader::fail.
using ReadAction = std::function<void(Reader&, Scope&)>;

/// Its views must refer to text that lasts, such as literals.
struct Field {
  enum class Type { boolean, text, label, integer, count, size, choice, patch, object, step };
  enum class Shape { one, list, map };

  std::string_view name;
  std::string_view meaning;  // Whole sentences, in Markdown.
  Type type = Type::text;
  Shape shape = Shape::one;
  ReadAction read;  // Called only if the field is present.

  Roles roles = Roles::all;
  bool is_required = false;
  std::optional<std::uint64_t> least;  // It applies to a number.
  std::optional<std::uint64_t> most;
  bool may_be_empty = true;  // It applies to a string or a list.
  Names choices;
  std::string_view pattern;   // Tells the JSON Schema what `read` accepts.
  std::string default_value;  // As JSON. Empty if that is nothing, zero or false.
  std::string_view table;     // The heading under which the README lists it, if several verbs share it.

  Declare members;                 // It applies to an object.
  std::string_view members_table;  // The heading under which the README lists them.

  Field& only(Roles allowed);
  Field& required();
  Field& not_empty();
  Field& at_least(std::uint64_t limit);
  Field& at_most(std::uint64_t limit);
  Field& matching(std::string_view expression);
};

/// The fields of one JSON object, each bound to the variable that takes its value. What a variable holds when it is
/// bound is the field's default.
class Fields {
 public:
  Field& add(std::string_view name, bool& value, std::string_view meaning);
  Field& add(std::string_view name, std::string& value, std::string_view meaning);
  Field& add(std::string_view name, std::int64_t& value, std::string_view meaning);
  /// A count, which is at most 100,000.
  Field& add(std::string_view name, unsigned& value, std::string_view meaning);
  /// A size: a number, or text such as "5MiB+1".
  Field& add(std::string_view name, std::uint64_t& value, std::string_view meaning);
  Field& add(std::string_view name, std::optional<std::string>& value, std::string_view meaning);
  Field& add(std::string_view name, std::optional<unsigned>& value, std::string_view meaning);
  Field& add(std::string_view name, std::optional<std::uint64_t>& value, std::string_view meaning);
  Field& add(std::string_view name, std::vector<std::string>& values, std::string_view meaning);
  Field& add(std::string_view name, std::vector<std::uint64_t>& values, std::string_view meaning);
  Field& add(std::string_view name, std::map<std::string, std::string>& values, std::string_view meaning);
  Field& add(std::string_view name, trace::Headers& headers, std::string_view meaning);
  /// A field that the caller reads itself.
  Field& add(std::string_view name, Field::Type type, Field::Shape shape, std::string_view meaning, ReadAction action);

  /// The label of an earlier step.
  Field& label(std::string_view name, std::string& value, std::string_view meaning);
  /// Any JSON object, which is kept as text.
  Field& patch(std::string_view name, std::string& json, std::string_view meaning);

  Field& choice(std::string_view name, std::string& value, const Names& names, std::string_view meaning);
  /// The names are in the order of the enumerators.
  template <class Enum>
  Field& choice(std::string_view name, Enum& value, const Names& names, std::string_view meaning) {
    Field& field = choose(name, names, meaning, [&value](std::size_t index) { value = static_cast<Enum>(index); });
    field.default_value = '"' + names.at(static_cast<std::size_t>(value)) + '"';
    return field;
  }
  template <class Enum>
  Field& choice(std::string_view name, std::optional<Enum>& value, const Names& names, std::string_view meaning) {
    return choose(name, names, meaning, [&value](std::size_t index) { value = static_cast<Enum>(index); });
  }

  /// An object, whose type has `void declare(Fields&)`, and names its heading in the README with `table`.
  template <class T>
  Field& object(std::string_view name, T& value, std::string_view meaning) {
    return nest<T>(name, Field::Shape::one, meaning, [&value]() -> T& { return value; });
  }
  template <class T>
  Field& object(std::string_view name, std::optional<T>& value, std::string_view meaning) {
    return nest<T>(name, Field::Shape::one, meaning, [&value]() -> T& { return value.emplace(); });
  }
  template <class T>
  Field& objects(std::string_view name, std::vector<T>& values, std::string_view meaning) {
    return nest<T>(name, Field::Shape::list, meaning, [&values]() -> T& { return values.emplace_back(); });
  }
  /// `bind` is called for each object that the field holds.
  Field& nested(std::string_view name, Field::Shape shape, std::string_view meaning, const Declare& bind);

  /// The README lists the fields that `declare` adds only once, under this heading.
  void shared(std::string_view table, const std::function<void()>& declare);
  /// Runs once all fields are read: checks one against another, or fills in what was left out.
  void then(ReadAction action) { actions_.push_back(std::move(action)); }

  /// Reads the fields that the role may use, in the order of their declaration, and rejects any other.
  void read(Reader& reader, Scope& scope) const;
  const std::deque<Field>& all() const { return fields_; }

 private:
  template <class T>
  Field& bind(std::string_view name, Field::Type type, Field::Shape shape, T& value, std::string_view meaning);
  Field& choose(std::string_view name, const Names& names, std::string_view meaning,
                const std::function<void(std::size_t)>& take);

  template <class T, class Next>
  Field& nest(std::string_view name, Field::Shape shape, std::string_view meaning, Next next) {
    Field& field = nested(name, shape, meaning, [next](Fields& inner) { next().declare(inner); });
    // Describing the members must not add an object to the caller's variable.
    field.members = [](Fields& inner) {
      static T sample;
      sample.declare(inner);
    };
    field.members_table = T::table;
    return field;
  }

  std::deque<Field> fields_;
  std::vector<ReadAction> actions_;
};

/// Rejects a label that no earlier step has. An empty one names no step, and is accepted.
void require_label(const Reader& reader, const Scope& scope, const std::string& label);
/// A limit as a vector would write it, such as "6GiB".
std::string limit_text(const Field& field, std::uint64_t limit);

}  // namespace objwire::vector
