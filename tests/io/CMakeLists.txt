tomolith_tests(io LINKS HDF5::HDF5 ${MATIO_LIBRARY} PkgConfig::png PkgConfig::tiff)
set_source_files_properties(matrices_test.cpp PROPERTIES COMPILE_DEFINITIONS
  TOMOLITH_MATRIX_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/matrices")
