tomolith_tests(compute)
