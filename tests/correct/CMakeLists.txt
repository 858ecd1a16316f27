tomolith_tests(correct)
