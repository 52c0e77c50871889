// Grants and standing registrations: spec/memory.md. Everything here is thread-safe.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "client/paths.hpp"

namespace b {

/// A registration that any of its users can revoke for all of them.
class Registration {
 public:
  Registration(const Path& path, std::span<char> memory, verbs::Access access,
               verbs::Ordering ordering = verbs::Ordering::relaxed)
      : region_(std::in_place, path.device(), memory, access, ordering) {}
  /// None once revoked.
  std::optional<Segment> window(std::span<const char> part) const;
  /// When this returns, the card refuses every access.
  void revoke();
  bool revoked() const;

 private:
  mutable std::mutex mutex_;
  std::optional<verbs::Region> region_;
};

class StandingRegistrations {
 public:
  /// Throws if the memory cannot be registered on `path`. It is registered on other paths when first needed.
  void add(std::span<char> memory, const Path& path);
  /// Revokes at once (REG-4). Transfers under way fail, and go again under grants.
  void remove(std::span<char> memory);
  /// The registration that covers `part`, made anew if it was revoked; null if there is none.
  std::shared_ptr<Registration> find(std::span<const char> part, const Path& path);

 private:
  struct Entry {
    std::span<char> memory;
    std::map<const Path*, std::shared_ptr<Registration>> registrations;
  };
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

/// The memory that one token offers. Once this is destroyed, nothing under that token can reach it (INV-1, INV-2).
class Window {
 public:
  /// Uses `standing` if there is one, and otherwise makes a grant of just this memory and direction (REG-2, REG-3).
  Window(const Path& path, std::span<char> memory, Direction direction, std::shared_ptr<Registration> standing);
  Window(const Window&) = delete;
  ~Window();

  const Segment& segment() const { return segment_; }
  /// Whether another call has revoked the registration, which explains any failure of this one.
  bool revoked() const { return registration_->revoked(); }
  /// How to try to release the window, so as to spare a standing registration (FEN-8).
  void set_fence(std::function<bool()> fence) { fence_ = std::move(fence); }
  /// The response has shown that no access can follow.
  void release() { released_ = true; }

 private:
  std::shared_ptr<Registration> registration_;
  Segment segment_;
  bool standing_ = false;
  bool released_ = false;
  std::function<bool()> fence_;
};

}  // namespace b
