# Open implementations of libcuobjserver and libcuobjclient (target objwire_cuobject). See docs/cuobject.md.
cmake_minimum_required(VERSION 3.25)
project(objwire_cuobject CXX)
include(../../cmake/common.cmake)

# They run inside other people's programs, which bring their own sanitizers or none.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
pkg_check_modules(cuobject_verbs REQUIRED IMPORTED_TARGET libibverbs libmlx5)

# The libraries, their headers and their pkg-config files are laid out here just as they are installed.
set(folder "${CMAKE_BINARY_DIR}/lib/objwire/cuobject")
foreach(header cuobjclient.h cuobjserver.h objwire_cuobject.h)
  add_custom_command(OUTPUT "${folder}/include/${header}" DEPENDS "include/${header}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/include/${header}" "${folder}/include/${header}")
  list(APPEND headers "${folder}/include/${header}")
endforeach()
add_custom_target(objwire_cuobject ALL DEPENDS ${headers})

objwire_layer(objwire_cuobject_common common USES PkgConfig::cuobject_verbs Threads::Threads)
target_include_directories(objwire_cuobject_common PUBLIC include)

# Builds libcuobjSIDE from the folder SIDE. pkg-config knows it as cuobjSIDE, and by each of the ALIASES.
function(objwire_cuobject_library side version)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "REQUIRES" "ALIASES")
  set(name cuobj${side})
  set(target objwire_${name})
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  string(REGEX MATCH "^[0-9]+" major ${version})
  file(GLOB sources CONFIGURE_DEPENDS ${side}/*.cpp)
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PRIVATE . PUBLIC include)
  target_link_libraries(${target} PRIVATE objwire_cuobject_common ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports},-Bsymbolic-functions,-z,defs")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major} LINK_DEPENDS "${exports}"
    LIBRARY_OUTPUT_DIRECTORY "${folder}" SKIP_BUILD_RPATH ON)
  add_dependencies(objwire_cuobject ${target})
  foreach(package ${name} ${arg_ALIASES})
    configure_file(library.pc.in "${folder}/pkgconfig/${package}.pc" @ONLY)
  endforeach()
endfunction()

objwire_cuobject_library(server 2.1.0 REQUIRES libibverbs)
# NVIDIA's package names carry a version of CUDA. These are the ones that NIXL asks for.
objwire_cuobject_library(client 1.2.0 ALIASES cuobjclient-13.1 cuobjclient-13.2 cuobjclient-13.3)

if(OBJWIRE_TESTS)
  add_subdirectory(tests)
endif()
