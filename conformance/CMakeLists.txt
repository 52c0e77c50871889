cmake_minimum_required(VERSION 3.22)
project(objwire_conformance C CXX)
include(../cmake/common.cmake)

# The program comes first, since the NIC's tests run under it; the NIC comes before the sanitizers are switched on.
add_executable(objwire)
add_subdirectory(nic)
add_subdirectory(cuobject)
objwire_sanitize_directory()
option(OBJWIRE_FUZZ "Build the libFuzzer programs; needs clang++" OFF)
if(OBJWIRE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(pugixml REQUIRED)
find_package(FlatBuffers REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs libmlx5)
objwire_schema(suite_schema adapter token control FLAGS --gen-object-api)
add_compile_definitions(OBJWIRE_VERSION="${OBJWIRE_VERSION}")

objwire_layer(suite_trace trace USES fmt::fmt Threads::Threads)
objwire_layer(suite_wire wire USES suite_trace suite_schema
              PRIVATE OpenSSL::Crypto PkgConfig::isal pugixml::pugixml flatbuffers::flatbuffers)
objwire_layer(suite_bindings bindings USES suite_wire PRIVATE flatbuffers::flatbuffers)
objwire_layer(suite_io io USES suite_bindings objwire_nic_control PRIVATE Boost::headers OpenSSL::SSL PkgConfig::verbs)
objwire_layer(suite_model model USES suite_bindings)
objwire_layer(suite_rules rules USES suite_model)
set(checkers "${CMAKE_BINARY_DIR}/generated/suite_rules/checkers_generated.h")
add_custom_command(OUTPUT "${checkers}" DEPENDS rules/generate.cmake "${OBJWIRE_ROOT}/spec/rules.json" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DRULES=${OBJWIRE_ROOT}/spec/rules.json" "-DOUTPUT=${checkers}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/rules/generate.cmake")
target_sources(suite_rules PRIVATE "${checkers}")
target_include_directories(suite_rules PUBLIC "${CMAKE_BINARY_DIR}/generated/suite_rules")
objwire_layer(suite_judge judge USES suite_rules PRIVATE nlohmann_json::nlohmann_json)
objwire_layer(suite_vector vector USES suite_judge PRIVATE nlohmann_json::nlohmann_json)
objwire_layer(suite_peers peers USES suite_io)
objwire_layer(suite_mutants mutants USES suite_peers)
objwire_layer(suite_lab lab USES suite_io suite_vector PRIVATE OpenSSL::Crypto)
objwire_layer(suite_proxy proxy USES suite_lab suite_peers)
objwire_layer(suite_callers callers USES suite_lab)
objwire_layer(suite_steps steps USES suite_proxy suite_callers)
objwire_layer(suite_run run USES suite_steps suite_mutants PRIVATE Boost::headers nlohmann_json::nlohmann_json)
objwire_layer(suite_explore explore USES suite_run PRIVATE nlohmann_json::nlohmann_json)
objwire_layer(suite_watch watch USES suite_run)
objwire_layer(suite_bench bench USES suite_run PRIVATE nlohmann_json::nlohmann_json PkgConfig::isal)
objwire_layer(suite_report report USES suite_run suite_bench PRIVATE nlohmann_json::nlohmann_json)
objwire_layer(suite_cli cli USES suite_report suite_watch suite_explore PRIVATE CLI11::CLI11)
objwire_precompile(suite_wire suite_io suite_judge suite_vector suite_peers suite_mutants suite_run suite_report
  suite_watch suite_bench suite_bindings suite_model suite_rules suite_lab suite_proxy suite_callers suite_steps
  suite_explore
  HEADERS <algorithm> <atomic> <chrono> <condition_variable> <filesystem> <functional> <map> <memory> <mutex> <optional>
          <set> <span> <string> <thread> <vector> <fmt/format.h>)
# Every payload byte passes through these, so they are optimised in every build.
set_source_files_properties(trace/content.cpp trace/patterns.cpp wire/digest.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

file(GLOB built_in CONFIGURE_DEPENDS RELATIVE "${OBJWIRE_ROOT}" "${OBJWIRE_ROOT}/schema/*.fbs"
     "${OBJWIRE_ROOT}/spec/rules.json" "${OBJWIRE_ROOT}/vectors/server/*.json"
     "${OBJWIRE_ROOT}/vectors/client/*.json" "${OBJWIRE_ROOT}/vectors/pair/*.json"
     "${CMAKE_CURRENT_SOURCE_DIR}/report/page.css" "${CMAKE_CURRENT_SOURCE_DIR}/report/page.js")
list(TRANSFORM built_in PREPEND "${OBJWIRE_ROOT}/" OUTPUT_VARIABLE built_in_paths)
add_custom_command(OUTPUT built_in.cpp DEPENDS embed.cmake ${built_in_paths} VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${OBJWIRE_ROOT}" "-DFILES=${built_in}" -DOUTPUT=built_in.cpp
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake")
target_sources(suite_wire PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp")

target_sources(objwire PRIVATE main.cpp)
target_link_libraries(objwire PRIVATE suite_cli)
add_dependencies(objwire objwire_nic objwire_cuobject)
if(OBJWIRE_SANITIZE)
  target_link_options(objwire PRIVATE -fsanitize=${OBJWIRE_SANITIZE})
endif()

if(OBJWIRE_TESTS)
  add_subdirectory(tests)
endif()
