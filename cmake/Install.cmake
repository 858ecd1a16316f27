# A wheel holds the library and the program inside the package. Any other install is the usual tree, for
# find_package(Tomolith). Either way the library finds cuFFT in the toolkit that it was built with, and in a wheel
# also in NVIDIA's own package.

include(GNUInstallDirs)
set_property(TARGET tomolith_library tomolith PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  set_property(TARGET tomolith _core PROPERTY INSTALL_RPATH $ORIGIN)
  set_property(TARGET tomolith_library PROPERTY INSTALL_RPATH
    $ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib $ORIGIN/../nvidia/cufft/lib ${CUDAToolkit_LIBRARY_DIR})
  install(TARGETS tomolith_library tomolith _core DESTINATION tomolith)
  install(FILES python/tomolith_command.py DESTINATION .)
  return()
endif()

set_property(TARGET tomolith PROPERTY INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
set_property(TARGET tomolith_library PROPERTY INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
install(TARGETS tomolith)
install(TARGETS tomolith_library EXPORT Tomolith INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY src/tomolith TYPE INCLUDE FILES_MATCHING PATTERN *.hpp PATTERN site.kernel
  REGEX "/(cpu|cuda|opencl|tuned|wire)$" EXCLUDE)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tomolith)
write_basic_package_version_file(TomolithConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT Tomolith NAMESPACE Tomolith:: FILE TomolithConfig.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/TomolithConfigVersion.cmake DESTINATION ${package_folder})
