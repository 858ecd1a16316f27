tomolith_tests(linalg)
