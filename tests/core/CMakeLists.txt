tomolith_tests(core)
