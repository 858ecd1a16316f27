tomolith_tests(compute SOURCES compute_test.cpp)
