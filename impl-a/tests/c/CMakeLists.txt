# The C interface, from C99.
enable_language(C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD OFF)

add_executable(objwire-c-tests main.c client.c transfer.c)
target_compile_options(objwire-c-tests PRIVATE -pedantic -Werror)
target_link_libraries(objwire-c-tests PRIVATE objwire::c Threads::Threads)

set(nvtx_tool none)
if(OBJWIRE_NVTX_FOLDER)
  add_library(objwire-nvtx-tool MODULE nvtx_tool.c)
  target_include_directories(objwire-nvtx-tool SYSTEM PRIVATE "${OBJWIRE_NVTX_FOLDER}")
  set(nvtx_tool "$<TARGET_FILE:objwire-nvtx-tool>")
endif()

if(TARGET objwire)
  set(with_server objwire exec -- "${OBJWIRE_ROOT}/tools/with-server")
  objwire_a_test(c ${with_server} "$<TARGET_FILE:objwire-c-tests>")
  objwire_a_test(c-library ${with_server} ${script} "${CMAKE_CURRENT_SOURCE_DIR}/library_test.py"
                 "$<TARGET_FILE:objwire-shared>" "$<TARGET_FILE:objwire-c-tests>" "${nvtx_tool}")
  set_property(TEST impl-a.c impl-a.c-library PROPERTY ENVIRONMENT_MODIFICATION
               "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" AWS_PROFILE=unset:
               AWS_CONFIG_FILE=set:/dev/null AWS_SHARED_CREDENTIALS_FILE=set:/dev/null)
endif()
