# What pyproject.toml builds: impl-a's shared library, to lie inside the Python package.
cmake_minimum_required(VERSION 3.25)
project(objwire-python CXX)
set(CMAKE_UNITY_BUILD ON)
set(OBJWIRE_TESTS OFF)
set(OBJWIRE_CUDA OFF)
add_subdirectory(../impl-a impl-a)

# The project's list of the files that have to be compiled alone also names the other trees.
file(STRINGS ../cmake/unity.cmake alone REGEX "^ +impl-a/")
list(TRANSFORM alone REPLACE "^ +" "${CMAKE_CURRENT_SOURCE_DIR}/../")
set_source_files_properties(${alone} TARGET_DIRECTORY objwire-shared PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

install(TARGETS objwire-shared LIBRARY DESTINATION objwire NAMELINK_SKIP)
