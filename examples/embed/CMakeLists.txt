# A project of your own that embeds impl-a: cmake -S . -B build && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(embed C CXX)

if(NOT TARGET objwire::client)
  find_package(objwire 0.1 REQUIRED)
endif()

add_executable(embed-client client.cpp)
target_link_libraries(embed-client PRIVATE objwire::client)

add_executable(embed-server server.cpp memory_storage.cpp)
target_link_libraries(embed-server PRIVATE objwire::server)

add_executable(embed-get get.c)
target_link_libraries(embed-get PRIVATE objwire::c)
