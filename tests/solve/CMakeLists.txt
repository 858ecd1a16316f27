tomolith_tests(solve)
