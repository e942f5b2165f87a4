# fuzz_NAME: the libFuzzer target tests/fuzz/fuzz_NAME.c, linked with the other C files of that folder. Only clang has
# libFuzzer; in any other build these are compiled, for lint, and never linked.
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
file(GLOB fuzz_shared CONFIGURE_DEPENDS tests/fuzz/*.c)
list(FILTER fuzz_shared EXCLUDE REGEX "/fuzz_[^/]*$")
add_library(helpers_fuzz STATIC EXCLUDE_FROM_ALL ${fuzz_shared})
target_link_libraries(helpers_fuzz PUBLIC wick_internal)
target_include_directories(helpers_fuzz PUBLIC tests)
target_compile_definitions(helpers_fuzz PUBLIC FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

# What a kernel does hardly depends on its data, so only its addresses are checked: the rest is slow to build and run.
if(CMAKE_C_FLAGS_DEBUG MATCHES fuzzer-no-link)
    target_compile_options(wick_portable PRIVATE -fno-sanitize=fuzzer-no-link,undefined)
endif()

foreach(source ${fuzz_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name} PRIVATE helpers_fuzz)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
endforeach()
