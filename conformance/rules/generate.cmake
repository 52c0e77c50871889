# cmake -DRULES=rules.json -DOUTPUT=FILE -P generate.cmake
# Declares one Checker for each observable rule, named after its id, and lists them all. So a rule that has no checker
# does not link, and an id that is mistyped does not compile.
file(READ "${RULES}" rules)
string(JSON count LENGTH "${rules}")
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON rule GET "${rules}" ${index})
  string(JSON id GET "${rule}" id)
  string(JSON reason ERROR_VARIABLE is_observable GET "${rule}" unobservable)
  if(is_observable)
    string(REPLACE "-" "_" name "${id}")
    string(APPEND declarations "extern const Checker ${name};\n")
    string(APPEND entries "    {\"${id}\", &${name}},\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
// Generated from spec/rules.json.
#pragma once

#include <string_view>
#include <utility>

namespace objwire::judge {

class Checker;

@declarations@
inline constexpr std::pair<std::string_view, const Checker*> all_checkers[] = {
@entries@};

}  // namespace objwire::judge
]])
