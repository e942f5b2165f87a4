# What pip builds for the Python package: the shared library, and the binding that python/binding derives from the
# headers. pyproject.toml adds the hand-written files.
find_package(Python REQUIRED COMPONENTS Interpreter)

add_custom_target(python_binding
    COMMAND Python::Interpreter -B -m binding ${PROJECT_BINARY_DIR}/python_binding
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/python
    COMMENT "Deriving the Python binding from the headers"
    VERBATIM)

install(DIRECTORY ${PROJECT_BINARY_DIR}/python_binding/ DESTINATION wick/_generated COMPONENT python)
# A wheel holds no symbolic links, so the library goes in under its plain name.
install(PROGRAMS $<TARGET_FILE:wick> DESTINATION wick RENAME libwick${CMAKE_SHARED_LIBRARY_SUFFIX} COMPONENT python)
