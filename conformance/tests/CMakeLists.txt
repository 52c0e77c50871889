find_package(doctest REQUIRED)
find_program(OBJWIRE_PYTHON python3 HINTS /usr/bin REQUIRED)

# One entry function for each parser, shared by the property test and the fuzzers.
add_library(suite_parsers STATIC fuzz/parsers.cpp)
target_include_directories(suite_parsers PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(suite_parsers PUBLIC suite_report)
add_library(suite_fuzz_main OBJECT fuzz/libfuzzer.cpp)
target_link_libraries(suite_fuzz_main PUBLIC suite_parsers)
if(OBJWIRE_FUZZ)
  foreach(name text-token ow1-token control encodings request response adapter vector config matrix known-failures
               tap shown-text saved-trace saved-run)
    add_executable(fuzz-suite-${name})
    target_link_libraries(fuzz-suite-${name} PRIVATE suite_fuzz_main)
    target_link_options(fuzz-suite-${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(objwire-tests main.cpp ${sources})
target_link_libraries(objwire-tests PRIVATE suite_parsers doctest::doctest nlohmann_json::nlohmann_json)
target_compile_definitions(objwire-tests PRIVATE OBJWIRE_CODEC_VECTORS="${OBJWIRE_ROOT}/vectors/codec")
target_compile_definitions(objwire-tests PRIVATE OBJWIRE_VECTORS="${OBJWIRE_ROOT}/vectors")
target_compile_options(objwire-tests PRIVATE -O0)

function(suite_test name)
  add_test(NAME suite.${name} COMMAND ${ARGN})
  set_tests_properties(suite.${name} PROPERTIES LABELS suite SKIP_RETURN_CODE 77 TIMEOUT 900
                       ENVIRONMENT "OBJWIRE=$<TARGET_FILE:objwire>")
endfunction()

suite_test(unit objwire-tests)
file(GLOB scripts CONFIGURE_DEPENDS cli/*_test.py)
foreach(script IN LISTS scripts)
  get_filename_component(name "${script}" NAME_WE)
  string(REPLACE "_test" "" name "${name}")
  suite_test(${name} "${OBJWIRE_PYTHON}" -B "${script}")
endforeach()
