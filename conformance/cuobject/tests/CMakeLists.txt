# The tests use the libraries as any program does, and run on the emulated NIC under `objwire exec`.
find_package(doctest REQUIRED)
add_compile_options(-O0)

add_library(cuobject_test_main OBJECT main.cpp)
target_link_libraries(cuobject_test_main PUBLIC doctest::doctest PkgConfig::cuobject_verbs Threads::Threads ${CMAKE_DL_LIBS})

# The headers promise C++14, so one file is compiled as that.
add_library(cuobject_cxx14 OBJECT cxx14.cpp)
set_target_properties(cuobject_cxx14 PROPERTIES CXX_STANDARD 14)
target_compile_options(cuobject_cxx14 PRIVATE -pedantic-errors)
target_link_libraries(cuobject_cxx14 PRIVATE objwire_cuobjclient objwire_cuobjserver PkgConfig::cuobject_verbs)

add_library(cuobject_fake_cuda MODULE fake_cuda.cpp)
target_link_options(cuobject_fake_cuda PRIVATE LINKER:-soname,libcuda.so.1)

add_executable(cuobject-tests allocation.cpp asynchronous.cpp buffers.cpp client.cpp session.cpp transfers.cpp)
target_link_libraries(cuobject-tests PRIVATE cuobject_test_main cuobject_cxx14 objwire_cuobjclient objwire_cuobjserver)
target_compile_definitions(cuobject-tests PRIVATE FAKE_CUDA="$<TARGET_FILE:cuobject_fake_cuda>")
add_dependencies(cuobject-tests cuobject_fake_cuda)

# This program does not link the server's library, and does not see its header.
add_executable(cuobject-dlopen-tests dlopen.cpp)
target_link_libraries(cuobject-dlopen-tests PRIVATE cuobject_test_main objwire_cuobjclient)
target_compile_definitions(cuobject-dlopen-tests PRIVATE LIBRARY_FOLDER="${folder}")
add_dependencies(cuobject-dlopen-tests objwire_cuobjserver)

if(TARGET objwire)
  set(OBJWIRE_PROGRAM $<TARGET_FILE:objwire>)
else()
  find_program(OBJWIRE_PROGRAM objwire)
  if(NOT OBJWIRE_PROGRAM)
    message(STATUS "ctest will have no tests: they need the emulated NIC, so set OBJWIRE_PROGRAM to objwire's path")
    return()
  endif()
endif()

function(objwire_cuobject_test name)
  add_test(NAME cuobject.${name} COMMAND "${OBJWIRE_PROGRAM}" exec -- ${ARGN})
  set_tests_properties(cuobject.${name} PROPERTIES LABELS cuobject TIMEOUT 180)
endfunction()

objwire_cuobject_test(unit $<TARGET_FILE:cuobject-tests> --test-suite-exclude=no-device)
# With no fabric, the emulated NIC lists no device.
objwire_cuobject_test(no-device env -u OBJWIRE_FABRIC $<TARGET_FILE:cuobject-tests> --test-suite=no-device)
objwire_cuobject_test(dlopen $<TARGET_FILE:cuobject-dlopen-tests>)
