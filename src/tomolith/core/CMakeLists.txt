tomolith_layer(core)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS TOMOLITH_VERSION="${PROJECT_VERSION}")
