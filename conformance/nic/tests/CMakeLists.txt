# Test programs link the system's libraries, as any program does, and get the emulated ones from the environment.
find_package(doctest REQUIRED)
add_library(objwire_nic_rig OBJECT rig/main.cpp rig/rig.cpp)
target_include_directories(objwire_nic_rig PUBLIC .)
target_compile_options(objwire_nic_rig PUBLIC -O0)
target_link_libraries(objwire_nic_rig PUBLIC doctest::doctest "${OBJWIRE_SYSTEM_ibverbs}" "${OBJWIRE_SYSTEM_mlx5}")

# The same cases for the emulated NIC and for Soft-RoCE: `tools/softroce-run build/bin/verbs-parity`.
file(GLOB parity_sources CONFIGURE_DEPENDS parity/*.cpp)
add_executable(verbs-parity ${parity_sources})
target_link_libraries(verbs-parity PRIVATE objwire_nic_rig "${OBJWIRE_SYSTEM_rdmacm}")

file(GLOB unit_sources CONFIGURE_DEPENDS abi/*.cpp control/*.cpp device/*.cpp settings/*.cpp)
add_executable(nic-tests ${unit_sources})
target_link_libraries(nic-tests PRIVATE objwire_nic_rig objwire_nic_control "${OBJWIRE_SYSTEM_rdmacm}")
add_dependencies(verbs-parity objwire_nic)
add_dependencies(nic-tests objwire_nic)

add_executable(nic-gpu-tests gpu/device_memory.cpp)
target_link_libraries(nic-gpu-tests PRIVATE objwire_nic_rig objwire_nic_control ${CMAKE_DL_LIBS})
add_dependencies(nic-gpu-tests objwire_nic objwire_cuda_stand_in)
objwire_gpu_test(nic nic-gpu-tests)

# With this folder on LD_LIBRARY_PATH, device memory can be tested with no GPU. It is never installed.
set(stand_in "${CMAKE_BINARY_DIR}/lib/cuda-stand-in")
add_library(objwire_cuda_stand_in SHARED gpu/stand_in.cpp)
set_target_properties(objwire_cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${stand_in}")

add_executable(nic-faults faults/main.cpp)
target_link_libraries(nic-faults PRIVATE objwire_nic_control)
add_executable(nic-change faults/change.cpp)
target_link_libraries(nic-change PRIVATE objwire_nic_control)

function(objwire_nic_test name)
  add_test(NAME nic.${name} COMMAND ${ARGN})
  set_tests_properties(nic.${name} PROPERTIES LABELS nic SKIP_RETURN_CODE 77 TIMEOUT 180)
endfunction()

set(programs "${CMAKE_CURRENT_SOURCE_DIR}/programs")
set(on_fabric "${CMAKE_CURRENT_SOURCE_DIR}/on-fabric" "${OBJWIRE_NIC_DIRECTORY}")
set(exec ${on_fabric})
if(TARGET objwire)
  set(exec $<TARGET_FILE:objwire> exec --)
endif()

objwire_nic_test(unit ${on_fabric} $<TARGET_FILE:nic-tests> --test-suite-exclude=infiniband,grh,unequal)
foreach(suite infiniband grh unequal)
  objwire_nic_test(${suite} ${on_fabric} $<TARGET_FILE:nic-tests> --test-suite=${suite})
endforeach()
objwire_nic_test(stand-in "${CMAKE_CURRENT_SOURCE_DIR}/on-fabric" "${OBJWIRE_NIC_DIRECTORY}:${stand_in}"
  $<TARGET_FILE:nic-gpu-tests>)
objwire_nic_test(parity ${on_fabric} $<TARGET_FILE:verbs-parity>)
objwire_nic_test(container ${on_fabric} "${programs}" container)
# Up to 12 more pass. They are the tests of UD, which choose flags at random, and skip if the NIC lacks one of them.
objwire_nic_test(pyverbs ${on_fabric} "${programs}" pyverbs 58
  addr cq cq_events cqex device fork mlx5_dc mr pd qp qpex relaxed_ordering)
foreach(name ibverbs mlx5 rdmacm)
  objwire_nic_test(exports.${name} "${programs}" exports $<TARGET_FILE:objwire_nic_${name}> "${OBJWIRE_SYSTEM_${name}}")
endforeach()
objwire_nic_test(ibv_devinfo ${exec} "${programs}" devinfo)
objwire_nic_test(ibv_rc_pingpong ${exec} "${programs}" pair "^200 iters" ibv_rc_pingpong -g 3 -n 200 -e -c)
objwire_nic_test(files ${exec} "${programs}" files)
objwire_nic_test(ibv_ud_pingpong ${exec} "${programs}" pair "^200 iters" ibv_ud_pingpong -g 3 -n 200)
objwire_nic_test(rping ${exec} "${programs}" couple "^ping data: rdma-ping-9:"
  "rping -s -a 127.0.0.1 -C 10 -V" "rping -c -a 127.0.0.1 -C 10 -V -v")
objwire_nic_test(ib_write_bw.cm ${exec} "${programs}" couple "^ 65536 +200 "
  "ib_write_bw -R -F -n 200" "ib_write_bw -R -F -n 200 127.0.0.1")
objwire_nic_test(fi_pingpong ${exec} "${programs}" couple "^1k +10 +=10 "
  "fi_pingpong -p verbs -e msg -I 10 -S 1024 -c" "fi_pingpong -p verbs -e msg -I 10 -S 1024 -c 127.0.0.1")
objwire_nic_test(ucx_perftest ${exec} env UCX_TLS=rc_v "${programs}" couple "^Final: +1000 "
  "ucx_perftest" "ucx_perftest 127.0.0.1 -t ucp_put_bw -n 1000 -w 10")
objwire_nic_test(newest-ucx ${exec} "${programs}" newest-ucx)
foreach(tool ib_write_bw ib_read_bw)
  foreach(service RC DC)
    objwire_nic_test(${tool}.${service} ${exec} "${programs}" pair "^ 65536 +500 " ${tool} -c ${service} -F -n 500)
  endforeach()
endforeach()
