# This replays the seeds. The Makefile beside it builds the fuzzer.
find_package(nlohmann_json REQUIRED)

tomolith_tests(fuzz LINKS PkgConfig::zmq nlohmann_json::nlohmann_json)
target_sources(test_fuzz PRIVATE targets.cpp)
set_source_files_properties(seeds_test.cpp PROPERTIES COMPILE_DEFINITIONS TOMOLITH_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
