tomolith_tests(align SOURCES center_test.cpp confidence_test.cpp)
