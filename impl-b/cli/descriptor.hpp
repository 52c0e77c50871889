// An open file or pipe.
#pragma once

#include <sys/stat.h>

#include <span>
#include <string>

namespace b {

/// A failure throws, with the name in its message. A wait for a pipe ends only with its other end, or an interrupt.
class Descriptor {
 public:
  /// Owns `number`, which is what open() or dup() has just returned.
  Descriptor(int number, const std::string& name);
  Descriptor(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  const std::string& name() const { return name_; }
  struct stat status() const;
  bool is_same_file(int other) const;

  /// Reads until `into` is full or the input ends.
  size_t fill(std::span<char> into) const;
  void write(std::string_view bytes) const;
  /// Throws the error in errno unless `ok`. `action` is a verb.
  void check(bool ok, const char* action) const;

 private:
  void wait_for(short event) const;

  int number_;
  std::string name_;
};

}  // namespace b
