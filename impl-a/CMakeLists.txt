cmake_minimum_required(VERSION 3.25)
project(objwire-a CXX)
include(../cmake/common.cmake)
objwire_sanitize_directory()

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(pugixml REQUIRED)
find_package(SQLite3 REQUIRED)
pkg_check_modules(A_VERBS REQUIRED IMPORTED_TARGET libibverbs libmlx5)
pkg_check_modules(A_INIH REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(A_ISAL REQUIRED IMPORTED_TARGET libisal)

add_compile_definitions(OBJWIRE_VERSION="${OBJWIRE_VERSION}")
option(OBJWIRE_FUZZ "Build the libFuzzer programs; needs clang++" OFF)
if(OBJWIRE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()

add_library(a-api INTERFACE)
target_include_directories(a-api INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(a-api INTERFACE cxx_std_20)
objwire_schema(a-schema token control)

objwire_layer(a-base base USES a-api fmt::fmt Threads::Threads PRIVATE OpenSSL::Crypto PkgConfig::A_ISAL)
objwire_layer(a-protocol protocol USES a-base PRIVATE a-schema pugixml::pugixml)
objwire_layer(a-http http USES a-base PRIVATE Boost::headers OpenSSL::SSL)
# Asio has fences, which ThreadSanitizer ignores. They guard handlers, and ours run on the thread that made them.
target_compile_options(a-http PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
objwire_layer(a-rdma rdma USES a-base PkgConfig::A_VERBS)
objwire_layer(a-store store USES a-base PRIVATE SQLite::SQLite3)
objwire_layer(a-memory memory USES a-base)
objwire_layer(a-cuda cuda USES a-base PRIVATE ${CMAKE_DL_LIBS})
objwire_layer(a-transfer transfer USES a-protocol a-rdma a-memory)
objwire_layer(a-server server USES a-transfer a-http)
objwire_layer(a-client client USES a-transfer a-http PRIVATE ${CMAKE_DL_LIBS})
objwire_layer(a-profile profile USES a-base PRIVATE PkgConfig::A_INIH)

# NVTX is a header of the CUDA toolkit. With it, calls show in Nsight Systems.
find_path(OBJWIRE_NVTX_FOLDER nvtx3/nvToolsExt.h HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include)
if(OBJWIRE_NVTX_FOLDER)
  target_include_directories(a-client SYSTEM PRIVATE "${OBJWIRE_NVTX_FOLDER}")
  set_source_files_properties(client/profiler_range.cpp PROPERTIES COMPILE_DEFINITIONS OBJWIRE_NVTX SKIP_PRECOMPILE_HEADERS ON)
endif()

# What an embedding program links. It sees include/ and nothing else.
add_library(objwire-client INTERFACE)
target_link_libraries(objwire-client INTERFACE a-api "$<LINK_ONLY:a-client>")
add_library(objwire::client ALIAS objwire-client)
add_library(objwire-server INTERFACE)
target_link_libraries(objwire-server INTERFACE a-api "$<LINK_ONLY:a-server>" "$<LINK_ONLY:a-store>")
add_library(objwire::server ALIAS objwire-server)
add_library(objwire-transfer INTERFACE)
target_link_libraries(objwire-transfer INTERFACE a-api "$<LINK_ONLY:a-transfer>")
add_library(objwire::transfer ALIAS objwire-transfer)
add_library(objwire-cuda INTERFACE)
target_link_libraries(objwire-cuda INTERFACE a-api "$<LINK_ONLY:a-cuda>")
add_library(objwire::cuda ALIAS objwire-cuda)

# libobjwire.so exports the C interface alone.
objwire_layer(a-c c USES a-client a-cuda a-profile)
add_library(objwire-shared SHARED $<TARGET_OBJECTS:a-c>)
target_link_libraries(objwire-shared PUBLIC a-api PRIVATE a-client a-cuda a-profile)
target_link_options(objwire-shared PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map"
                    $<$<NOT:$<BOOL:${OBJWIRE_SANITIZE}>>:LINKER:--no-undefined>)
set_target_properties(objwire-shared PROPERTIES OUTPUT_NAME objwire SOVERSION 1 LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib" LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map")
add_library(objwire::c ALIAS objwire-shared)
configure_file(c/objwire.pc.in "${CMAKE_BINARY_DIR}/objwire.pc" @ONLY)

objwire_layer(a-cli cli USES a-protocol a-cuda a-profile objwire::client objwire::server PRIVATE a-store nlohmann_json::nlohmann_json)
add_executable(objwire-a main.cpp)
target_link_libraries(objwire-a PRIVATE a-cli CLI11::CLI11)
# CLI11 is slow to optimise. But the linker takes this file's copies of templates for all, so -O0 would slow the rest.
if(NOT OBJWIRE_SANITIZE)
  target_compile_options(objwire-a PRIVATE -O1)
endif()

objwire_precompile(a-base a-protocol a-http a-rdma a-store a-memory a-cuda a-transfer a-server a-client a-cli
  HEADERS <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <functional> <map> <memory> <mutex>
          <optional> <span> <string> <thread> <variant> <vector> <fmt/core.h>)

if(OBJWIRE_TESTS)
  add_subdirectory(tests)
  add_executable(objwire-a-small-gets bench/small_gets.cpp)
  target_link_libraries(objwire-a-small-gets PRIVATE objwire::client)
  add_executable(objwire-a-small-reads bench/small_reads.cpp)
  target_link_libraries(objwire-a-small-reads PRIVATE objwire::client)
  objwire_cuda_program(objwire-a-gpu-gets bench/gpu_gets.cu USES objwire::client objwire::cuda)
  objwire_cuda_program(objwire-a-gpu-reads bench/gpu_reads.cu USES objwire::client objwire::cuda)
endif()
