# emulated_test_NAME: a test on kernels that this machine cannot run. Only tests/emulated/run builds these. In a cross
# build for aarch64 they use the NEON kernels; on x86-64, the AVX-512 ones compiled over SIMDe.
add_library(emulated_isa OBJECT EXCLUDE_FROM_ALL tests/emulated/one_isa.c)
target_link_libraries(emulated_isa PRIVATE wick_internal)
set(emulated_objects $<TARGET_OBJECTS:emulated_isa>)

if(CMAKE_CROSSCOMPILING AND TARGET wick_neon)
    # The build is unoptimized, for its time, but for what the tests spend theirs in.
    file(GLOB busy_sources src/backend/cpu/*.c tests/kernels/*.c tests/backend/*.c tests/support/*.c)
    set_property(SOURCE ${busy_sources} APPEND PROPERTY COMPILE_OPTIONS -Og)
    target_compile_options(wick_neon PRIVATE -O1)
    target_compile_options(wick_portable PRIVATE -Og)
elseif(TARGET wick_avx512)
    # These come before the library, so the linker never takes the real ones from it.
    add_library(emulated_avx512 OBJECT EXCLUDE_FROM_ALL ${kernel_sources})
    target_link_libraries(emulated_avx512 PRIVATE wick_flags)
    target_include_directories(emulated_avx512 PRIVATE src)
    target_compile_definitions(emulated_avx512 PRIVATE ISA=avx512)
    target_compile_options(emulated_avx512 PRIVATE ${avx2_flags} -fopenmp-simd -Og -Wno-psabi)
    target_precompile_headers(emulated_avx512 PRIVATE tests/emulated/avx512.h)
    set_target_properties(emulated_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    list(APPEND emulated_objects $<TARGET_OBJECTS:emulated_avx512>)
endif()

foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    get_target_property(libraries ${name} LINK_LIBRARIES)
    add_executable(emulated_${name} EXCLUDE_FROM_ALL ${source} ${emulated_objects})
    target_link_libraries(emulated_${name} PRIVATE ${libraries})
    target_link_options(emulated_${name} PRIVATE LINKER:--wrap=cpu_isa_supported,--wrap=cpu_has)
    set_target_properties(emulated_${name} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY emulated EXPORT_COMPILE_COMMANDS OFF)
endforeach()
