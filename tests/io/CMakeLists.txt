tomolith_tests(io
  SOURCES hdf5_test.cpp output_test.cpp picture_test.cpp samples_test.cpp scan_test.cpp stack_test.cpp tiff_test.cpp
  LINKS Tomolith::io PkgConfig::hdf5 PkgConfig::png PkgConfig::tiff)
