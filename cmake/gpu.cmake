# Adds to `sources` the GPU kernels as text, with the formulas that they share with the CPU. Nothing here needs a GPU's
# headers or toolkit.
set(root ${PROJECT_SOURCE_DIR}/src)
file(GLOB embedded CONFIGURE_DEPENDS RELATIVE ${root} src/backend/gpu/kernels/*.h src/backend/gpu/*/prelude.h
    src/backend/formulas/*)
list(APPEND embedded backend/block_formats.h backend/philox.h backend/cpu/narrow.h)
set(digested backend/formula.h tensor/backend.h backend/gpu/sources.c backend/gpu/cuda/compiler.c backend/gpu/opencl/driver.c)
set(inputs ${embedded} ${digested})
list(TRANSFORM inputs PREPEND ${root}/)
set(embedding ${PROJECT_BINARY_DIR}/embedded_sources.c)
add_custom_command(OUTPUT ${embedding}
    COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DSOURCES=${embedded}" "-DDIGESTED=${digested}" -DOUTPUT=${embedding}
        -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    DEPENDS ${inputs} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    COMMENT "Embedding the GPU kernels"
    VERBATIM)
list(APPEND sources ${embedding})

# gpu_NAME: a program of tests/gpu. These need a device or NVRTC, so only the scripts there build and run them.
if(WICK_TESTS)
    file(GLOB gpu_programs CONFIGURE_DEPENDS tests/gpu/*.c)
    foreach(source ${gpu_programs})
        get_filename_component(name ${source} NAME_WE)
        add_executable(gpu_${name} EXCLUDE_FROM_ALL ${source})
        target_link_libraries(gpu_${name} PRIVATE test_support)
        set_target_properties(gpu_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    endforeach()
endif()
