# libwick, shared (wick) and static (wick_static), and wick_internal, in which the tests can reach private functions.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS src/backend/cpu/kernels/*.c)
list(FILTER sources EXCLUDE REGEX "/src/backend/cpu/kernels/")
include(cmake/gpu.cmake)

set(instruction_sets portable)
if(WICK_SIMD AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    list(APPEND instruction_sets avx2 avx512)
    target_compile_definitions(wick_flags INTERFACE WICK_X86_KERNELS)
elseif(WICK_SIMD AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    list(APPEND instruction_sets neon)
    target_compile_definitions(wick_flags INTERFACE WICK_ARM_KERNELS)
endif()
set(neon_flags -DWICK_NEON) # every 64-bit ARM has it, so only this tells its kernels from the portable ones
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)

function(wick_objects target)
    add_library(${target} OBJECT ${ARGN})
    target_link_libraries(${target} PRIVATE wick_flags)
    target_include_directories(${target} PRIVATE src)
    set(objects ${objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
    set(object_targets ${object_targets} ${target} PARENT_SCOPE)
endfunction()

wick_objects(wick_objects ${sources})
if(kernel_sources)
    foreach(isa ${instruction_sets})
        wick_objects(wick_${isa} ${kernel_sources})
        target_compile_definitions(wick_${isa} PRIVATE ISA=${isa})
        # A loop that calls the math library cannot be vectorized, and clang would warn of each.
        target_compile_options(wick_${isa} PRIVATE $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
        target_compile_options(wick_${isa} PRIVATE ${${isa}_flags} -fopenmp-simd $<$<NOT:$<CONFIG:Debug>>:-O3>)
    endforeach()
endif()

add_library(wick SHARED ${objects})
target_link_libraries(wick PRIVATE ${wick_libraries})
set_target_properties(wick PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0) # the interface only grows
if(NOT APPLE)
    # The pool's threads and the per-thread destructors outlive a dlclose.
    target_link_options(wick PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
endif()

# The static library is one object whose private symbols are local, so that none can clash with a program's own.
set(whole ${PROJECT_BINARY_DIR}/wick_whole.o)
if(NOT APPLE)
    set(localize COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole})
endif()
add_custom_command(OUTPUT ${whole}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${whole} ${objects}
    ${localize}
    DEPENDS ${object_targets} ${objects}
    COMMENT "Joining the objects of libwick.a"
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(wick_static STATIC ${whole})
target_link_libraries(wick_static INTERFACE ${wick_libraries})
set_target_properties(wick_static PROPERTIES OUTPUT_NAME wick LINKER_LANGUAGE C)

foreach(target wick wick_static)
    add_library(wick::${target} ALIAS ${target})
    target_include_directories(${target} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

add_library(wick_internal STATIC EXCLUDE_FROM_ALL ${objects})
target_link_libraries(wick_internal INTERFACE wick_flags ${wick_libraries})
target_include_directories(wick_internal INTERFACE src)
