tomolith_tests(io
  SOURCES hdf5_test.cpp output_test.cpp picture_test.cpp samples_test.cpp scan_test.cpp stack_test.cpp tiff_test.cpp
          matrices_test.cpp
  LINKS HDF5::HDF5 ${MATIO_LIBRARY} PkgConfig::png PkgConfig::tiff)
set_source_files_properties(matrices_test.cpp PROPERTIES COMPILE_DEFINITIONS
  TOMOLITH_MATRIX_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/matrices")
