# With CMAKE_UNITY_BUILD, which is the default, each target's files are compiled as one.
# What is named here is still compiled alone, since its private names clash with a neighbour's.

set(alone
  conformance/io/http_tap.cpp
  conformance/peers/client/request.cpp
  conformance/callers/adapter.cpp
  conformance/steps/windows.cpp
  conformance/bindings/ow1/token.cpp
  impl-a/base/bytes.cpp
  impl-a/client/petition.cpp
  impl-a/client/workers.cpp
  impl-a/protocol/ow1.cpp
  impl-a/protocol/token.cpp
  impl-b/http/endpoint.cpp
)
foreach(file IN LISTS alone)
  string(REGEX MATCH "^[^/]+" tree "${file}")
  set_source_files_properties("${file}" DIRECTORY "${tree}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endforeach()
set_target_properties(objwire_nic_mlx5 objwire_nic_rdmacm PROPERTIES UNITY_BUILD OFF)

if(OBJWIRE_TESTS)
  set_source_files_properties(impl-b/tests/listener_test.cpp TARGET_DIRECTORY b-unit
                              PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # Optimising these tests takes far longer than running them.
  target_compile_options(b-unit PRIVATE -O0)
endif()
