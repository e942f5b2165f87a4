# What pip builds for the Python package: the shared library, and the binding that python/binding derives from the
# headers. pyproject.toml adds the hand-written files.
find_package(Python REQUIRED COMPONENTS Interpreter)

# pip cannot install system libraries, so the package takes the optional parts that it uses where it finds them.
find_path(WICK_pcre2-8_INCLUDE pcre2.h)
find_path(WICK_utf8proc_INCLUDE utf8proc.h)
find_path(WICK_CURL_INCLUDE curl/curl.h)
if(NOT WICK_pcre2-8_INCLUDE OR NOT WICK_utf8proc_INCLUDE)
    set(WICK_TEXT OFF CACHE BOOL "Off, since PCRE2 or utf8proc was not found")
endif()
if(NOT WICK_CURL_INCLUDE)
    set(WICK_HUB OFF CACHE BOOL "Off, since libcurl's headers were not found")
endif()

add_custom_target(python_binding
    COMMAND Python::Interpreter -B -m binding ${PROJECT_BINARY_DIR}/python_binding
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/python
    COMMENT "Deriving the Python binding from the headers"
    VERBATIM)

install(DIRECTORY ${PROJECT_BINARY_DIR}/python_binding/ DESTINATION wick/_generated COMPONENT python)
# A wheel holds no symbolic links, so the library goes in under its plain name.
install(PROGRAMS $<TARGET_FILE:wick> DESTINATION wick RENAME libwick${CMAKE_SHARED_LIBRARY_SUFFIX} COMPONENT python)
