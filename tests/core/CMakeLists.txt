tomolith_tests(core SOURCES options_test.cpp LINKS Tomolith::core)
