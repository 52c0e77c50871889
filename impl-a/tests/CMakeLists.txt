find_package(doctest REQUIRED)
find_program(OBJWIRE_A_PYTHON python3 HINTS /usr/bin REQUIRED)

# Optimising the tests takes far longer than running them.
add_compile_options(-O0)

# One entry function for each parser, shared by the property test and the fuzzers.
add_library(a-parsers STATIC fuzz/parsers.cpp)
target_include_directories(a-parsers PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(a-parsers PUBLIC a-cli a-http a-store a-memory)
add_library(a-fuzz-main OBJECT fuzz/libfuzzer.cpp)
target_link_libraries(a-fuzz-main PUBLIC a-parsers)
if(OBJWIRE_FUZZ)
  foreach(name text-token ow1-token control reply range target signature date aws-chunked xml http-request
               http-response encodings addresses record adapter profile list-page)
    add_executable(fuzz-a-${name})
    target_link_libraries(fuzz-a-${name} PRIVATE a-fuzz-main)
    target_link_options(fuzz-a-${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(objwire-a-tests main.cpp ${sources})
target_link_libraries(objwire-a-tests PRIVATE a-parsers a-server doctest::doctest nlohmann_json::nlohmann_json)
target_precompile_headers(objwire-a-tests PRIVATE <algorithm> <filesystem> <functional> <future> <map> <random> <string>
                          <variant> <vector> <fmt/core.h>)
set_source_files_properties(protocol/vectors_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            OBJWIRE_CODEC_VECTORS="${OBJWIRE_ROOT}/vectors/codec")

# tools/long/soak runs this. It counts verbs objects by wrapping the calls that census.cpp names.
add_executable(objwire-a-soak soak/main.cpp soak/census.cpp soak/worker.cpp)
target_include_directories(objwire-a-soak PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(objwire-a-soak PRIVATE a-cli PkgConfig::A_VERBS)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS soak/census.cpp)
file(STRINGS soak/census.cpp wrapped REGEX "^(MAKES|ENDS)")
list(TRANSFORM wrapped REPLACE "^[A-Z]+\\(([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
target_link_options(objwire-a-soak PRIVATE ${wrapped})

# tools/long/listing.py fills a store with this.
add_executable(objwire-a-fill store/fill.cpp)
target_link_libraries(objwire-a-fill PRIVATE objwire::server)

objwire_cuda_program(objwire-a-cuda-tests cuda/buffers.cu USES a-base objwire::client objwire::server objwire::cuda)
if(OBJWIRE_CUDA)
  target_include_directories(objwire-a-cuda-tests PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
endif()
objwire_gpu_test(buffers objwire-a-cuda-tests)

# The part with no kernel is a target even without CUDA, so that it can be linted.
add_library(a-kernel-reads OBJECT EXCLUDE_FROM_ALL cuda/kernel_reads.cpp)
target_include_directories(a-kernel-reads PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(a-kernel-reads PUBLIC a-base objwire::client objwire::server objwire::cuda doctest::doctest)
objwire_cuda_program(objwire-a-kernel-tests cuda/queue_kernel.cu USES a-kernel-reads)
objwire_gpu_test(kernel-reads objwire-a-kernel-tests)

function(objwire_a_test name)
  add_test(NAME impl-a.${name} COMMAND ${ARGN})
  set_tests_properties(impl-a.${name} PROPERTIES LABELS impl-a SKIP_RETURN_CODE 77 TIMEOUT 300
                       ENVIRONMENT "OBJWIRE_A=$<TARGET_FILE:objwire-a>;OBJWIRE_SANITIZE=${OBJWIRE_SANITIZE}")
endfunction()
set(script "${OBJWIRE_A_PYTHON}" -B)
set(cli "${CMAKE_CURRENT_SOURCE_DIR}/cli")

objwire_a_test(unit objwire-a-tests --test-suite-exclude=nic)
objwire_a_test(commands ${script} "${cli}/commands_test.py")
objwire_a_test(s3 ${script} "${cli}/s3_test.py")
objwire_a_test(names ${script} "${cli}/names_test.py")
objwire_a_test(large-http ${script} "${cli}/large_test.py" http)
objwire_a_test(limits ${script} "${cli}/limits_test.py")
if(TARGET objwire)
  set(on_fabric objwire exec --)
endif()
# On a fabric these write by RDMA too.
foreach(name copy crash damage full_disk store sync uploads)
  string(REPLACE "_" "-" title ${name})
  objwire_a_test(${title} ${on_fabric} ${script} "${cli}/${name}_test.py")
endforeach()
if(TARGET objwire)
  objwire_a_test(operating ${on_fabric} ${script} "${cli}/operating_test.py")
  objwire_a_test(transfers objwire exec -- "$<TARGET_FILE:objwire-a-tests>" --test-suite=nic)
  objwire_a_test(large-rdma ${script} "${cli}/large_test.py" counted "$<TARGET_FILE:objwire>")
  objwire_a_test(parallel objwire test-client --adapter "exec $<TARGET_FILE:objwire-a> adapter --parallel 3"
                 --filter *split* --filter multipart.* --filter crossing.*part* --filter checksum.*)
  objwire_a_test(guard objwire exec -- ${script} "${cli}/guard_test.py")
endif()
add_subdirectory(c)
