// Makes more cases from a vector that has `cross`: one for each kind of fault at each phase that the peer went through.
#pragma once

#include <list>

#include "run/plan.hpp"
#include "run/result.hpp"
#include "run/strikes.hpp"

namespace objwire::run {

class Crossing {
 public:
  Crossing(const Lab& lab, const Profile& profile) : lab_(lab), profile_(profile) {}

  /// The cases that follow from one that has run. They point to vectors that this object owns.
  ///
  /// A fault can lead a client to a new kind of request, such as a retry, a fallback or an abort. The first case that
  /// shows one is crossed again at that request.
  std::vector<Case> follow(const Case& which, const CaseResult& result);

 private:
  /// How a case was made.
  struct Origin {
    vector::Draft draft;
    std::string root;            // The id of the case that has no fault.
    std::size_t next_phase = 0;  // The one after its last fault.
    bool has_nic_fault = false;
  };

  std::optional<Case> strike(const Case& parent, const Origin& origin, const Strike& kind, const Aim& aim,
                             bool sent_token);

  const Lab& lab_;
  const Profile& profile_;
  std::list<vector::Vector> vectors_;
  std::map<std::string, Origin> origins_;                 // By id, for the cases that can be crossed again.
  std::map<std::string, std::set<Phase::Kind>> crossed_;  // The key is the root vector.
};

}  // namespace objwire::run
