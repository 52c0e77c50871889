# Tests that span the trees. They run the trees' programs, and use none of their code.
find_program(OBJWIRE_STOCK_PYTHON python3 HINTS /usr/bin REQUIRED)

function(objwire_stock_clients name program)
  add_test(NAME stock-clients.${name} COMMAND "${OBJWIRE_STOCK_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/s3/stock_clients.py"
           "--tls=--tls-cert {certificate} --tls-key {key}" -- $<TARGET_FILE:${program}> serve --listen 127.0.0.1:{port} ${ARGN})
  set_tests_properties(stock-clients.${name} PROPERTIES LABELS stock-clients SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

objwire_stock_clients(impl-a objwire-a --root {dir} --no-sync)
objwire_stock_clients(impl-b objwire-b)

add_test(NAME pairs.cards COMMAND "${OBJWIRE_STOCK_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/cards_test.py")
set_tests_properties(pairs.cards PROPERTIES ENVIRONMENT "OBJWIRE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" TIMEOUT 600)

add_test(NAME soak.short COMMAND "${OBJWIRE_ROOT}/tools/long/soak" 20000)
set_tests_properties(soak.short PROPERTIES ENVIRONMENT "OBJWIRE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" TIMEOUT 300)

# For tools/sanitize.
objwire_sanitize_directory()
add_executable(canary EXCLUDE_FROM_ALL canary.cpp)
target_link_libraries(canary PRIVATE Threads::Threads)
