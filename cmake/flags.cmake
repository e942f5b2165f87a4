# wick_flags: how every C file of the project is compiled.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Only the kernels gain from -O3; elsewhere it costs size.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

add_library(wick_flags INTERFACE)
target_include_directories(wick_flags INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(wick_flags INTERFACE _POSIX_C_SOURCE=200809L _DEFAULT_SOURCE _DARWIN_C_SOURCE)
target_compile_options(wick_flags INTERFACE
    -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
    -Wno-missing-field-initializers
    # A multiply and an add fuse only where the source says so: a loop's vector body and its tail must agree.
    -ffp-contract=off
    # Neither changes a value. They let loops with sqrt or a choice be vectorized.
    -fno-math-errno -fno-trapping-math
    $<$<BOOL:${WICK_WERROR}>:-Werror>)
if(NOT APPLE)
    target_compile_options(wick_flags INTERFACE -fno-semantic-interposition)
endif()

if(WICK_SANITIZE)
    add_compile_options(-fsanitize=${WICK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${WICK_SANITIZE})
endif()
