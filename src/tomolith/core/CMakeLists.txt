tomolith_layer(core SOURCES codec.cpp data_type.cpp matrix.cpp monitor.cpp options.cpp range.cpp shape.cpp version.cpp)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS TOMOLITH_VERSION="${PROJECT_VERSION}")
