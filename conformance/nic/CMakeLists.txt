# The emulated NIC: drop-in libibverbs, libmlx5 and librdmacm (target objwire_nic), and the library that controls them.
cmake_minimum_required(VERSION 3.25)
project(objwire_nic CXX)
include(../../cmake/common.cmake)
include(abi/exports.cmake)

# It runs inside other people's programs, which bring their own sanitizers or none.
add_compile_options(-fno-sanitize=all -fno-strict-aliasing)
add_link_options(-fno-sanitize=all)
find_path(OBJWIRE_VERBS_HEADERS infiniband/verbs.h REQUIRED)
include_directories(SYSTEM "${OBJWIRE_VERBS_HEADERS}")
set(OBJWIRE_NIC_DIRECTORY "${CMAKE_BINARY_DIR}/lib/objwire/nic")

# Every folder may use the value types of control/fabric.hpp, and control/reasons.hpp.
objwire_layer(objwire_nic_link link USES Threads::Threads)
objwire_layer(objwire_nic_control control PRIVATE objwire_nic_link)
target_include_directories(objwire_nic_link PUBLIC "$<BUILD_INTERFACE:${CMAKE_BINARY_DIR}/layers/objwire_nic_control>")
objwire_layer(objwire_nic_device device USES objwire_nic_link ${CMAKE_DL_LIBS})
file(GLOB verbs_sources CONFIGURE_DEPENDS abi/*.cpp)
add_library(objwire_nic_abi OBJECT ${verbs_sources})
target_include_directories(objwire_nic_abi PRIVATE .)
target_link_libraries(objwire_nic_abi PRIVATE objwire_nic_device)
objwire_precompile(objwire_nic_link objwire_nic_control objwire_nic_device objwire_nic_abi
  HEADERS <algorithm> <atomic> <bitset> <chrono> <condition_variable> <deque> <filesystem> <functional> <map> <memory>
          <mutex> <optional> <set> <span> <string> <unordered_map> <vector>)

add_custom_target(objwire_nic)
function(objwire_nic_library name failure)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "HEADERS;SOURCES;USES")
  set(target objwire_nic_${name})
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/exports")
  objwire_nic_exports(${name} "${generated}" ${failure} ${arg_HEADERS})
  add_library(${target} SHARED ${arg_SOURCES} abi/portable/find_object.cpp "${generated}/${name}_stubs.cpp")
  target_link_libraries(${target} PRIVATE ${arg_USES} objwire_nic_device)
  # nodelete: the agent thread outlives a dlclose.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    "LINKER:--version-script=${generated}/${name}.map,--exclude-libs,ALL,-Bsymbolic-functions,--gc-sections,-z,defs,-z,nodelete")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1 LINK_DEPENDS "${generated}/${name}.map"
    LIBRARY_OUTPUT_DIRECTORY "${OBJWIRE_NIC_DIRECTORY}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
  add_dependencies(objwire_nic ${target})
endfunction()

objwire_nic_library(ibverbs EOPNOTSUPP HEADERS infiniband/verbs.h USES objwire_nic_abi)
objwire_nic_library(mlx5 EOPNOTSUPP HEADERS infiniband/mlx5dv.h SOURCES abi/mlx5/mlx5.cpp USES objwire_nic_ibverbs)
file(GLOB cm_sources CONFIGURE_DEPENDS abi/rdmacm/*.cpp)
objwire_nic_library(rdmacm -1 HEADERS rdma/rdma_cma.h SOURCES ${cm_sources} USES objwire_nic_ibverbs)

add_library(objwire_nic_paths MODULE abi/paths/paths.cpp)
target_compile_options(objwire_nic_paths PRIVATE -fno-builtin -fno-exceptions)
target_link_libraries(objwire_nic_paths PRIVATE objwire_nic_ibverbs ${CMAKE_DL_LIBS})
target_link_options(objwire_nic_paths PRIVATE "LINKER:--as-needed")
set_target_properties(objwire_nic_paths PROPERTIES OUTPUT_NAME objwire-paths
  LIBRARY_OUTPUT_DIRECTORY "${OBJWIRE_NIC_DIRECTORY}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
add_dependencies(objwire_nic objwire_nic_paths)

# What NVIDIA's client library needs in order to start. Its settings name the device by IPv4 address: given a device's
# name, the library picks a link-local GID, which a server on IPv4 cannot reach.
configure_file(cufile.json "${OBJWIRE_NIC_DIRECTORY}/cufile.json" COPYONLY)
add_library(objwire_nic_modules MODULE abi/modules/modules.cpp)
target_compile_options(objwire_nic_modules PRIVATE -fno-builtin)
target_link_libraries(objwire_nic_modules PRIVATE ${CMAKE_DL_LIBS})
target_link_options(objwire_nic_modules PRIVATE "LINKER:--as-needed")
set_target_properties(objwire_nic_modules PROPERTIES OUTPUT_NAME proc-modules
                      LIBRARY_OUTPUT_DIRECTORY "${OBJWIRE_NIC_DIRECTORY}")
add_dependencies(objwire_nic objwire_nic_modules)

if(OBJWIRE_TESTS)
  add_subdirectory(tests)
endif()
