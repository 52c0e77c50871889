# The checkout's Python package and the examples that use it, on the build's library.
if(OBJWIRE_SANITIZE)
  return()  # The interpreter cannot load a sanitized library.
endif()
find_program(OBJWIRE_PACKAGE_PYTHON python3 HINTS /usr/bin REQUIRED)

function(objwire_python_test name)
  add_test(NAME python.${name} COMMAND ${ARGN})
  set_tests_properties(python.${name} PROPERTIES LABELS python TIMEOUT 900)
  set_property(TEST python.${name} PROPERTY ENVIRONMENT_MODIFICATION
    "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "PYTHONPATH=path_list_prepend:${OBJWIRE_ROOT}/python"
    "LD_LIBRARY_PATH=path_list_prepend:${CMAKE_BINARY_DIR}/lib" PYTHONDONTWRITEBYTECODE=set:1)
endfunction()

foreach(name client interrupt safetensors transfer)
  objwire_python_test(${name} objwire exec -- "${OBJWIRE_PACKAGE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py")
endforeach()
objwire_python_test(boto3-client "${OBJWIRE_PACKAGE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py" Boto3Client)
objwire_python_test(server "${OBJWIRE_PACKAGE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py" Server)
