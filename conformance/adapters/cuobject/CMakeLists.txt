# An adapter around libcuobjclient. objwire's own build makes cuobject-adapter-open, on objwire's library.
# Alone, this makes cuobject-adapter, on NVIDIA's: cmake -S . -B build -DOBJWIRE_CUOBJECT=PREFIX
cmake_minimum_required(VERSION 3.25)
project(cuobject-adapter CXX)

find_package(CURL 7.88 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(pugixml REQUIRED)

if(TARGET objwire_cuobjclient)
  set(adapter cuobject-adapter-open)
  set(cuobject_library objwire_cuobjclient)
else()
  set(adapter cuobject-adapter)
  set(OBJWIRE_CUOBJECT /usr/local/cuda CACHE PATH "A CUDA toolkit or conda prefix that has libcuobjclient")
  set(toolkit "${OBJWIRE_CUOBJECT}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux" "${OBJWIRE_CUOBJECT}")
  find_path(cuobject_headers cuobjclient.h HINTS ${toolkit} PATH_SUFFIXES include NO_CACHE REQUIRED)
  find_library(cuobject_library cuobjclient HINTS ${toolkit} PATH_SUFFIXES lib lib64 NO_CACHE REQUIRED)
  include_directories(SYSTEM "${cuobject_headers}")
endif()

add_executable(${adapter} main.cpp client.cpp http.cpp library.cpp)
target_compile_features(${adapter} PRIVATE cxx_std_20)
target_link_libraries(${adapter} PRIVATE "${cuobject_library}" CURL::libcurl nlohmann_json::nlohmann_json
                      OpenSSL::Crypto pugixml::pugixml)
