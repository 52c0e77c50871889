# An S3 server whose RDMA is written against cuobjserver.h alone. docs/cuobject.md shows how to build and judge it.
cmake_minimum_required(VERSION 3.20)
project(cuobject-server CXX)

find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)

add_executable(cuobject-server main.cpp digest.cpp http.cpp rdma.cpp s3.cpp signature.cpp store.cpp)
target_compile_features(cuobject-server PRIVATE cxx_std_20)
target_link_libraries(cuobject-server PRIVATE OpenSSL::Crypto PkgConfig::microhttpd pugixml::pugixml)

if(TARGET objwire_cuobjserver)  # This is objwire's own build.
  target_link_libraries(cuobject-server PRIVATE objwire_cuobjserver)
else()
  pkg_check_modules(cuobjserver REQUIRED IMPORTED_TARGET cuobjserver)
  target_link_libraries(cuobject-server PRIVATE PkgConfig::cuobjserver)
endif()
