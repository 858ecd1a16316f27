tomolith_tests(tomo)
