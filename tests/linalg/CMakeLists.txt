tomolith_tests(linalg SOURCES matrix_test.cpp LINKS Tomolith::linalg)
