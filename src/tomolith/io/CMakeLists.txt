# conda-forge's HDF5 has no pkg-config file, without which matio's is of no use.
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C GLOBAL)
find_library(MATIO_LIBRARY matio REQUIRED)
# libtiff has error handlers per file since 4.5.
pkg_check_modules(tiff REQUIRED IMPORTED_TARGET GLOBAL libtiff-4>=4.5)
pkg_check_modules(png REQUIRED IMPORTED_TARGET GLOBAL libpng)
pkg_check_modules(cairo REQUIRED IMPORTED_TARGET GLOBAL cairo)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET GLOBAL libzip)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET GLOBAL libdeflate liblz4 libzstd liblzf blosc)
pkg_check_modules(xml REQUIRED IMPORTED_TARGET GLOBAL pugixml)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED GLOBAL)
find_package(BZip2 REQUIRED GLOBAL)

tomolith_layer(io USES core
  LINKS HDF5::HDF5 PkgConfig::tiff PkgConfig::png PkgConfig::cairo nlohmann_json::nlohmann_json Threads::Threads
        ${MATIO_LIBRARY} PkgConfig::zip ZLIB::ZLIB BZip2::BZip2 PkgConfig::codecs PkgConfig::xml)
