tomolith_tests(correct SOURCES flat_field_test.cpp)
