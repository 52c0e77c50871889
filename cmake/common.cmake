# Build settings that every tree uses. It holds no source: the trees share none.
include_guard(GLOBAL)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# No batches: a new file would move their bounds, and bring out clashes between other files (unity.cmake).
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# A precompiled header saves nothing for a target that is compiled as one file, and would defeat ccache.
if(CMAKE_UNITY_BUILD)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
get_filename_component(OBJWIRE_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
set(OBJWIRE_VERSION 0.1.0)

option(OBJWIRE_WERROR "Treat warnings as errors" OFF)
option(OBJWIRE_TESTS "Build the tests" ON)
set(OBJWIRE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

# GCC 12 reports -Wrestrict falsely for std::string concatenation, and -Wmaybe-uninitialized for std::optional.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
                    $<$<BOOL:${OBJWIRE_WERROR}>:-Werror>)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
enable_testing()
include("${CMAKE_CURRENT_LIST_DIR}/cuda.cmake")

# Applies OBJWIRE_SANITIZE to the calling directory and those below it.
macro(objwire_sanitize_directory)
  if(OBJWIRE_SANITIZE)
    add_compile_options(-fsanitize=${OBJWIRE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${OBJWIRE_SANITIZE})
  endif()
endmacro()

# objwire_layer(TARGET FOLDER [USES target...] [PRIVATE library...])
# A static library of every source file under FOLDER. Its headers, named "FOLDER/file.hpp", can be included only by
# targets that link it, so an include that points up the layers does not compile.
function(objwire_layer target folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "USES;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp")
  set(view "${CMAKE_BINARY_DIR}/layers/${target}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${folder}" "${view}/${folder}" SYMBOLIC)
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${view}>")
  target_link_libraries(${target} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

# objwire_precompile(FIRST [OTHER...] HEADERS header...): one precompiled header for targets with the same flags.
function(objwire_precompile first)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS")
  target_precompile_headers(${first} PRIVATE ${arg_HEADERS})
  foreach(other IN LISTS arg_UNPARSED_ARGUMENTS)
    target_precompile_headers(${other} REUSE_FROM ${first})
  endforeach()
endfunction()

# objwire_schema(TARGET NAME... [FLAGS flag...]): generates "NAME_generated.h" from each schema/NAME.fbs.
function(objwire_schema target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS")
  find_package(FlatBuffers REQUIRED)
  find_program(OBJWIRE_FLATC flatc REQUIRED)
  set(out "${CMAKE_BINARY_DIR}/generated/${target}")
  file(GLOB schemas CONFIGURE_DEPENDS "${OBJWIRE_ROOT}/schema/*.fbs")
  foreach(name IN LISTS arg_UNPARSED_ARGUMENTS)
    add_custom_command(OUTPUT "${out}/${name}_generated.h" DEPENDS ${schemas}
      COMMAND "${OBJWIRE_FLATC}" --cpp --scoped-enums ${arg_FLAGS} -o "${out}" "${OBJWIRE_ROOT}/schema/${name}.fbs")
    list(APPEND headers "${out}/${name}_generated.h")
  endforeach()
  add_library(${target} INTERFACE ${headers})
  target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${out}>"
    "$<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>")
endfunction()
