// A bucket with special settings, which lives only as long as the case that needs it.
#pragma once

#include "lab/lab.hpp"

namespace objwire::run {

/// Why the run may not make such a bucket, if it may not.
std::optional<std::string> why_forbidden(const Options& options, vector::Bucket kind);

class CaseBucket {
 public:
  /// Throws io::Error, in words that follow "the server", if the server does not make it.
  CaseBucket(Lab& lab, vector::Bucket kind);
  CaseBucket(const CaseBucket&) = delete;
  /// Removes the bucket with all its versions, or prints what is left.
  ~CaseBucket() { remove(); }

  const std::string& name() const { return name_; }

 private:
  void configure(const char* setting, const std::string& document);
  bool remove_versions();
  void remove();

  Lab& lab_;
  const vector::Bucket kind_;
  std::string name_;
  bool made_ = false;
};

}  // namespace objwire::run
