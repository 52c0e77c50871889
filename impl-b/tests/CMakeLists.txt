find_package(doctest REQUIRED)
add_library(b-parsers STATIC parsers.cpp)
target_link_libraries(b-parsers PUBLIC b-server)
add_executable(b-unit main.cpp batch_test.cpp card_test.cpp client_test.cpp codec_test.cpp fabric_test.cpp
                      listener_test.cpp multipart_test.cpp parsers_test.cpp protocol_test.cpp queue_test.cpp
                      service_test.cpp signing_test.cpp store_test.cpp verbs_spy.cpp)
target_link_libraries(b-unit PRIVATE b-parsers b-client doctest::doctest nlohmann_json::nlohmann_json PkgConfig::B_VERBS)
foreach(verb ibv_reg_mr_iova2 ibv_create_cq ibv_create_ah ibv_modify_qp ibv_get_async_event ibv_ack_async_event
             _ibv_query_gid_ex)
  target_link_options(b-unit PRIVATE LINKER:--wrap=${verb})  # See verbs_spy.cpp.
endforeach()
target_compile_definitions(b-unit PRIVATE CODEC_VECTORS="${OBJWIRE_ROOT}/vectors/codec")
add_test(NAME impl-b.unit COMMAND b-unit)
set_tests_properties(impl-b.unit PROPERTIES LABELS impl-b TIMEOUT 300)

if(OBJWIRE_FUZZ)
  foreach(name tokens control http xml checksum ini log)
    add_executable(fuzz-b-${name} fuzz.cpp)
    target_compile_definitions(fuzz-b-${name} PRIVATE FUZZ_PARSER="${name}")
    target_link_libraries(fuzz-b-${name} PRIVATE b-parsers)
    target_link_options(fuzz-b-${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
else()
  # So that every build compiles it, and the linter knows it.
  add_library(b-fuzz-main OBJECT fuzz.cpp)
  target_compile_definitions(b-fuzz-main PRIVATE FUZZ_PARSER="tokens")
endif()

# b_script_test(NAME [OBJWIRE [OWN_FABRICS]]): runs NAME.py. With OBJWIRE it runs on that program's emulated fabric,
# unless the script makes fabrics of its own.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
function(b_script_test name)
  string(REPLACE "-" "_" script "${name}")
  cmake_parse_arguments(PARSE_ARGV 1 arg OWN_FABRICS "" "")
  set(objwire ${arg_UNPARSED_ARGUMENTS})
  if(objwire AND NOT arg_OWN_FABRICS)
    set(fabric ${objwire} exec --)
  endif()
  add_test(NAME impl-b.${name} COMMAND ${fabric} "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}.py"
                                       $<TARGET_FILE:objwire-b> ${objwire})
  set_tests_properties(impl-b.${name} PROPERTIES LABELS impl-b TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()

b_script_test(commands)
b_script_test(files)
b_script_test(load)
b_script_test(tls)

set(OBJWIRE_PROGRAM "" CACHE FILEPATH "The objwire program, for a build of this tree alone")
if(TARGET objwire)
  set(suite $<TARGET_FILE:objwire>)
else()
  set(suite "${OBJWIRE_PROGRAM}")
endif()
if(suite)
  add_test(NAME impl-b.fabric COMMAND "${suite}" exec -- $<TARGET_FILE:b-unit> --no-skip --test-suite=fabric)
  set_tests_properties(impl-b.fabric PROPERTIES LABELS impl-b TIMEOUT 300)
  b_script_test(cards "${suite}" OWN_FABRICS)
  b_script_test(vectors "${suite}" OWN_FABRICS)
  foreach(name gateway-minio gateway-garage gateway-cluster gateway-memory)
    b_script_test(${name} "${suite}")
  endforeach()
endif()
