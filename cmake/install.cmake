# The headers, both libraries, wick.pc, and a CMake package with the targets wick::wick and wick::wick_static.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wick)

install(DIRECTORY include/wick TYPE INCLUDE)
install(TARGETS wick wick_static EXPORT wick)
install(EXPORT wick NAMESPACE wick:: FILE wick-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(wick-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/wick-config-version.cmake DESTINATION ${package_folder})

# Paths are relative to the file itself, so `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN wick_private_flags " " private_flags)
configure_file(cmake/wick.pc.in wick.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/wick.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
