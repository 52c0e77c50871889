# find_package(objwire) gives the targets objwire::client, objwire::server, objwire::transfer, objwire::cuda and
# objwire::c, and the variable objwire_SCHEMA_DIR. With `COMPONENTS c` it gives only objwire::c, which needs no other
# package's development files.
get_filename_component(_objwire_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
set(objwire_SCHEMA_DIR "${_objwire_prefix}/share/objwire/schema")
if(NOT TARGET objwire::c)
  add_library(objwire::c SHARED IMPORTED)
  set_target_properties(objwire::c PROPERTIES
    IMPORTED_LOCATION "${_objwire_prefix}/lib/libobjwire.so.1"
    IMPORTED_SONAME libobjwire.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_objwire_prefix}/include")
endif()
if(TARGET objwire::client OR objwire_FIND_COMPONENTS STREQUAL "c")
  return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(OpenSSL 3)
find_dependency(PkgConfig)
find_dependency(pugixml)
find_dependency(Threads)
pkg_check_modules(objwire_system QUIET IMPORTED_TARGET libibverbs libmlx5 libisal)
if(NOT objwire_system_FOUND)
  set(objwire_FOUND FALSE)
  set(objwire_NOT_FOUND_MESSAGE "objwire needs the development files of libibverbs, libmlx5 and ISA-L")
  return()
endif()

foreach(_objwire_side client server transfer)
  add_library(objwire::${_objwire_side} STATIC IMPORTED)
  set_target_properties(objwire::${_objwire_side} PROPERTIES
    IMPORTED_LOCATION "${_objwire_prefix}/lib/libobjwire.a"
    IMPORTED_LINK_INTERFACE_LANGUAGES CXX
    INTERFACE_INCLUDE_DIRECTORIES "${_objwire_prefix}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  foreach(_objwire_library fmt::fmt OpenSSL::SSL PkgConfig::objwire_system pugixml::pugixml Threads::Threads)
    target_link_libraries(objwire::${_objwire_side} INTERFACE "$<LINK_ONLY:${_objwire_library}>")
  endforeach()
endforeach()

# Only open_directory() needs SQLite, so a program that does not call it builds without.
find_package(SQLite3 QUIET)
target_link_libraries(objwire::server INTERFACE "$<LINK_ONLY:$<TARGET_NAME_IF_EXISTS:SQLite::SQLite3>>")

add_library(objwire::cuda STATIC IMPORTED)
set_target_properties(objwire::cuda PROPERTIES
  IMPORTED_LOCATION "${_objwire_prefix}/lib/libobjwire-cuda.a"
  IMPORTED_LINK_INTERFACE_LANGUAGES CXX)
target_link_libraries(objwire::cuda INTERFACE objwire::client ${CMAKE_DL_LIBS})
