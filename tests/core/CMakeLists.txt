tomolith_tests(core SOURCES options_test.cpp)
