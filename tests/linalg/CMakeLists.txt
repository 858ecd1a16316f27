tomolith_tests(linalg SOURCES matrix_test.cpp)
